//go:build linux

package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"
)

// SuperviseCommand is the subcommand of this executable that must call Serve.
const SuperviseCommand = "supervise"

// eventsFD is the first of exec.Cmd's ExtraFiles.
const eventsFD = 3

// Detach runs the cluster in a process and session of its own, and returns once
// it is ready. If ctx ends before that, the cluster is stopped again. One that
// waits for its unlock key is left waiting, with an error that says so.
func Detach(ctx context.Context, o Options, report func(Event)) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Not as arguments, which every user can see: the settings may hold passwords.
	options, err := json.Marshal(o)
	if err != nil {
		return err
	}
	events, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = events.Close() }()
	cmd := exec.Command(self, SuperviseCommand, "--data-dir", o.Dir.Path())
	cmd.Dir, cmd.Stdin, cmd.ExtraFiles = "/", bytes.NewReader(options), []*os.File{writer}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(cmd.Start(), writer.Close()); err != nil {
		return fmt.Errorf("start the supervisor: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()

	for decoder := json.NewDecoder(events); ; {
		var event Event
		if err := decoder.Decode(&event); err != nil && ctx.Err() != nil {
			return errors.Join(fmt.Errorf("%w; the cluster has stopped again", context.Cause(ctx)), cmd.Wait())
		} else if err != nil {
			return errors.Join(fmt.Errorf("the supervisor ended unexpectedly; see %s", o.Dir.LogFile(Supervisor)), cmd.Wait())
		}
		if event.Failure != "" {
			_ = cmd.Wait()
			return errors.New(event.Failure)
		}
		if event.Notice != "" {
			if status, err := ReadStatus(o.Dir); err == nil && status.State == Locked {
				return fmt.Errorf("%s; the cluster waits for that in the background", status.Message)
			}
		}
		report(event)
		if event.Ready != nil {
			return nil
		}
	}
}

// Serve is the other end of Detach.
func Serve(ctx context.Context, stdin io.Reader) error {
	var o Options
	if err := json.NewDecoder(stdin).Decode(&o); err != nil {
		return fmt.Errorf("this command is started by 'slipway up --detach': %w", err)
	}
	unix.CloseOnExec(eventsFD)
	events := os.NewFile(eventsFD, "events")
	defer func() { _ = events.Close() }()
	// Once the cluster is ready nobody listens, and these writes fail.
	report := func(event Event) { _ = json.NewEncoder(events).Encode(event) }
	err := Run(ctx, o, func(log *os.File) {
		LogTo(log)
		_ = unix.Dup2(int(log.Fd()), unix.Stderr) // for a panic
	}, report)
	if err != nil {
		report(Event{Failure: err.Error()})
	}
	return err
}

// LogTo sends this process's logs, and those of the Kubernetes libraries, to log.
func LogTo(log *os.File) {
	logger := slog.New(slog.NewTextHandler(log, nil))
	slog.SetDefault(logger)
	klog.SetSlogLogger(logger)
}
