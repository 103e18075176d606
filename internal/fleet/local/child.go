package local

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"syscall"
	"time"

	"slipway.dev/slipway/internal/cluster/engine"
)

// Child is one of the engine's programs that another task needs.
type Child struct {
	Program string
	Args    []string
	Log     io.Writer
	Ready   func(context.Context) error
}

// Around calls run once the program is ready, and stops the program afterwards. If the program dies, run is cancelled.
func (c Child) Around(ctx context.Context, run func(context.Context) error) error {
	e, err := engine.Find("")
	if err == nil {
		err = e.Require(c.Program)
	}
	if err != nil {
		return err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	cmd := e.Command(life, c.Program, c.Args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = c.Log, c.Log, DiesWithParent(), 20*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	running, died := context.WithCancelCause(ctx)
	gone := make(chan struct{})
	go func() {
		runtime.LockOSThread()                                       // The signal at a parent's death is tied to its thread.
		died(fmt.Errorf("%s has stopped: %v", c.Program, cmd.Run())) //nolint:errorlint // It may be nil.
		close(gone)
	}()
	defer func() { stop(); <-gone }()
	for running.Err() == nil && c.Ready(running) != nil {
		time.Sleep(50 * time.Millisecond)
	}
	if running.Err() == nil {
		err = run(running)
	}
	if ctx.Err() == nil && running.Err() != nil {
		return context.Cause(running)
	}
	return err
}
