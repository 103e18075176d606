//go:build linux

package testcluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/engine"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// ControlPlane is etcd, the API server and the controller manager, started as
// "slipway up" starts them. It has no scheduler, node or Slipway server.
type ControlPlane struct {
	Config     *rest.Config // cluster-admin, with no rate limit
	Kubeconfig string       // the same, as a file
	Manager    controlplane.Config

	supervisor *supervisor.Supervisor
}

var shared struct {
	once  sync.Once
	plane *ControlPlane
	err   error
}

// Shared returns an administrator's access to the control plane that all tests of the package share.
func Shared(t testing.TB) *rest.Config {
	t.Helper()
	return rest.CopyConfig(SharedControlPlane(t).Config)
}

// SharedKubeconfig returns the path of a kubeconfig that equals Shared.
func SharedKubeconfig(t testing.TB) string {
	t.Helper()
	return SharedControlPlane(t).Kubeconfig
}

// SharedControlPlane starts the shared control plane on first use. Main stops it.
func SharedControlPlane(t testing.TB) *ControlPlane {
	t.Helper()
	Isolated(t)
	shared.once.Do(func() { shared.plane, shared.err = startControlPlane() })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.plane
}

func stopShared() error {
	if shared.plane == nil {
		return nil
	}
	return shared.plane.remove()
}

// New starts a control plane for this test alone.
func New(t testing.TB) *ControlPlane {
	t.Helper()
	Isolated(t)
	plane, err := startControlPlane()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := plane.remove(); err != nil {
			t.Error(err)
		}
	})
	return plane
}

// Stop ends the processes and keeps their data.
func (p *ControlPlane) Stop() {
	if p.supervisor != nil {
		p.supervisor.Stop()
	}
}

// Restart brings the control plane back at the same address, with its data.
func (p *ControlPlane) Restart(t testing.TB) {
	t.Helper()
	p.Stop()
	if err := p.start(); err != nil {
		t.Fatal(err)
	}
}

func (p *ControlPlane) remove() error {
	p.Stop()
	return os.RemoveAll(p.Manager.Dir.Path())
}

func startControlPlane() (*ControlPlane, error) {
	path, err := os.MkdirTemp("", "slipway-test-")
	if err != nil {
		return nil, err
	}
	p := &ControlPlane{Manager: controlplane.Config{
		Dir:          datadir.Dir(path),
		Name:         "test",
		Ports:        controlplane.Ports{API: FreePort(), Etcd: FreePort(), EtcdPeer: FreePort(), ControllerManager: FreePort()},
		ServiceRange: netip.MustParsePrefix("10.43.0.0/16"),
		NoScheduler:  true,
	}}
	if err = p.prepare(); err == nil {
		err = p.start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a control plane: %w", err), p.remove())
	}
	return p, nil
}

func (p *ControlPlane) prepare() (err error) {
	m := &p.Manager
	if m.Engine, err = findEngine(); err != nil {
		return err
	}
	if err := errors.Join(m.Engine.Require(controlplane.Programs...), m.Dir.Create()); err != nil {
		return err
	}
	if m.Keys, err = controlplane.OpenKeyring(m.Dir); err != nil {
		return err
	}
	admin, err := m.AdminAccess()
	kubeconfig, kubeconfigErr := admin.Kubeconfig()
	folder := pki.Folder{Path: m.Dir.Keys()}
	p.Config, p.Kubeconfig = admin.RESTConfig(), folder.File("admin.kubeconfig", string(kubeconfig))
	return errors.Join(err, kubeconfigErr, folder.Err())
}

func (p *ControlPlane) start() error {
	components, err := p.Manager.Components()
	if err != nil {
		return err
	}
	if p.supervisor, err = supervisor.Start(components, supervisor.Options{}); err != nil {
		return err
	}
	return p.supervisor.WaitReady(context.Background())
}

var portsTaken atomic.Uint32

// FreePort returns a TCP port that nothing listens on and no other call
// returns. It is below the ephemeral range, so no outgoing connection takes it.
func FreePort() uint16 {
	for {
		port := uint16(20000 + portsTaken.Add(1))
		if listener, err := net.Listen("tcp", fmt.Sprint(":", port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

func findEngine() (engine.Engine, error) {
	if dir := os.Getenv("SLIPWAY_ENGINE_DIR"); dir != "" {
		return engine.Find(dir)
	}
	bin, err := repositoryBin()
	return engine.Engine(bin), err
}

// startFolder is read before any test can change it.
var startFolder, _ = os.Getwd()

func repositoryBin() (string, error) {
	for dir := startFolder; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, "bin"), nil
		}
	}
	return "", fmt.Errorf("%s is not inside the repository; set SLIPWAY_ENGINE_DIR and SLIPWAY_BIN", startFolder)
}
