//go:build !linux

package local

import (
	"errors"
	"syscall"
)

// Lock fails, since the engine is for Linux.
func (f Fleet) Lock() (unlock func(), err error) {
	return nil, errors.New("a fleet with no --config runs only on Linux")
}

// DiesWithParent has an effect only on Linux.
func DiesWithParent() *syscall.SysProcAttr { return nil }

func measure(string) (ramGB, diskGB float64) { return 0, 0 }
