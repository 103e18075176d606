//go:build !linux

package build

import "os/exec"

// runAttached cannot tie a program's life to this one's here. Its build ends when the claim expires.
func runAttached(cmd *exec.Cmd) error { return cmd.Run() }
