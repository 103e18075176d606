//go:build linux

package host

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// MountNamespace is a private view of the host's mounts. The host's changes
// reach it, but nothing mounted in it reaches the host, and the kernel undoes
// all of it once it is closed and its last process has ended.
type MountNamespace struct{ file *os.File }

// NewMountNamespace makes a namespace and calls setup inside it.
func NewMountNamespace(setup func() error) (*MountNamespace, error) {
	n := new(MountNamespace)
	err := onOwnThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("make a mount namespace: %w", err)
		}
		// Shared again after slave: kubelet's mounts must spread within the namespace.
		for _, propagation := range []uintptr{unix.MS_SLAVE, unix.MS_SHARED} {
			if err := unix.Mount("", "/", "", unix.MS_REC|propagation, ""); err != nil {
				return fmt.Errorf("part a mount namespace from the host's: %w", err)
			}
		}
		if err := setup(); err != nil {
			return err
		}
		n.file, err = os.Open("/proc/thread-self/ns/mnt")
		return err
	})
	return n, err
}

// Enter calls run inside the namespace. Processes that it starts stay there; goroutines do not.
func (n *MountNamespace) Enter(run func() error) error {
	return onOwnThread(func() error {
		if err := n.join(); err != nil {
			return err
		}
		return run()
	})
}

func (n *MountNamespace) join() error {
	// A thread may change its namespace only once it shares no root folder with the others.
	err := unix.Unshare(unix.CLONE_FS)
	if err == nil {
		err = unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNS)
	}
	if err != nil {
		return fmt.Errorf("enter a mount namespace: %w", err)
	}
	return nil
}

// Close lets the namespace end with its last process.
func (n *MountNamespace) Close() error { return n.file.Close() }

// onOwnThread calls f on a thread that ends with it, so that f may change the thread at will.
func onOwnThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- f()
			return
		}
		// The main thread stands for the whole process in /proc. Holding it forces f onto another.
		defer runtime.UnlockOSThread()
		result <- onOwnThread(f)
	}()
	return <-result
}
