//go:build linux

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/host"
)

const stopGrace = 15 * time.Second

// Process is a program that runs as a component, with run/NAME.pid and logs/NAME.log in Dir.
type Process struct {
	Dir  datadir.Dir
	Name string
	Path string
	Args []string // from argv[0], which picks the program within the engine
	// Env is the whole environment, with the host's PATH unless it has one: etcd and others take settings from variables.
	Env  []string
	User *datadir.Owner
	// Enter, if set, calls run on a thread that is prepared for the process, such as in another namespace.
	Enter func(run func() error) error
}

// Run starts the process and waits for it. When ctx ends, the process gets
// SIGTERM and later SIGKILL. It is also killed if this process dies.
func (p Process) Run(ctx context.Context) error {
	log, err := OpenLog(p.Dir.LogFile(p.Name))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.CommandContext(ctx, p.Path)
	cmd.Args, cmd.Dir, cmd.Stdout, cmd.Stderr = p.Args, "/", log, log
	cmd.Env = append([]string{"PATH=" + host.SearchPath(), marker(p.Dir), parentMarker(os.Getpid())}, p.Env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	// Its own group keeps a terminal's Ctrl-C from stopping components out of order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if p.User != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(p.User.UID), Gid: uint32(p.User.GID)}
	}
	err = p.wait(ctx, cmd)
	if err == nil {
		err = errors.New("exit status 0")
	}
	return fmt.Errorf("%w; see %s:\n%s", err, log.Name(), Tail(log.Name()))
}

func (p Process) wait(ctx context.Context, cmd *exec.Cmd) error {
	started, ended := make(chan struct{}), make(chan error, 1)
	run := func() error {
		// Pdeathsig fires when the thread that forked ends, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := cmd.Start(); err != nil {
			return err
		}
		close(started)
		return cmd.Wait()
	}
	// Apart from this goroutine, because the data folder may be hidden where Enter leads.
	go func() {
		if p.Enter == nil {
			ended <- run()
		} else {
			ended <- p.Enter(run)
		}
	}()
	select {
	case err := <-ended:
		return err
	case <-started:
	}
	pidFile := p.Dir.PIDFile(p.Name)
	defer func() { _ = os.Remove(pidFile) }()
	if err := WritePID(pidFile, cmd.Process.Pid); err != nil {
		return errors.Join(err, cmd.Process.Kill(), <-ended)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go RotateLog(ctx, p.Dir.LogFile(p.Name))
	return <-ended
}

// WritePID writes a pid file that every user can read.
func WritePID(path string, pid int) error {
	return datadir.File{Data: []byte(strconv.Itoa(pid) + "\n"), Mode: 0o644}.Write(path)
}
