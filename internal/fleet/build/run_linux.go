package build

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runAttached runs a program that dies with this one, so that a build whose holder is killed does not go on and push.
func runAttached(cmd *exec.Cmd) error {
	runtime.LockOSThread() // The signal at a parent's death is tied to its thread.
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}
