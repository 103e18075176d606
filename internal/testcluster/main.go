//go:build linux

// Package testcluster runs real clusters for tests.
//
// A package that uses it calls Main from TestMain, which moves the tests into
// a network namespace with no route out. Under -short, whatever would start a
// cluster skips the test.
package testcluster

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

// isolatedVariable marks the process inside the namespace. It names the file
// that lists the data folders of the tests' machines.
const isolatedVariable = "SLIPWAY_TEST_ISOLATED"

// isolated is set once the tests are known to be in a namespace of their own.
var isolated bool

// Main runs the tests in new network and mount namespaces, stops what they
// started, and exits. Without root, it makes a user namespace as well.
func Main(m *testing.M) {
	flag.Parse()
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "testcluster:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	if testing.Short() {
		return m.Run(), nil
	}
	if os.Getenv(isolatedVariable) == "" {
		return runIsolated()
	}
	lo, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.LinkSetUp(lo)
	}
	if err != nil {
		return 1, fmt.Errorf("bring loopback up: %w", err)
	}
	isolated = true
	code := m.Run()
	return code, stopShared()
}

func runIsolated() (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 1, err
	}
	machines, err := os.CreateTemp("", "slipway-test-machines-")
	if err != nil {
		return 1, err
	}
	defer removeAbandoned(machines)
	// Stock clients and killed processes leave files behind. The name is short, for the sockets beneath it.
	temp, err := os.MkdirTemp("", "sw")
	if err == nil {
		err = os.Chmod(temp, os.ModeSticky|0o777)
	}
	if err != nil {
		return 1, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), isolatedVariable+"="+machines.Name(), "TMPDIR="+temp, "KUBECACHEDIR="+temp+"/kube")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	runtime.LockOSThread() // Pdeathsig follows the thread
	if err := cmd.Start(); err != nil {
		return 1, fmt.Errorf("make a network namespace for the tests (run them as root, or with -short): %w", err)
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received)
		}
	}()
	err = cmd.Wait()
	if exit := new(exec.ExitError); errors.As(err, &exit) && exit.Exited() {
		// What a failed test has kept stays.
		_ = os.Remove(temp)
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 1, err
	}
	return 0, os.RemoveAll(temp)
}

// Isolated skips the test under -short, and fails it if Main did not give it a namespace.
func Isolated(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real cluster or a network namespace, which -short leaves out")
	}
	if !isolated {
		t.Fatal("call testcluster.Main from this package's TestMain")
	}
}

// Long skips a scenario that only "make test-cluster" has the time for.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("SLIPWAY_LONG_TESTS") == "" {
		t.Skip("takes minutes; 'make test-cluster' runs it, by setting SLIPWAY_LONG_TESTS")
	}
}
