package install

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/fleet"
)

// host is what a unit and a container share: a copy of the configuration, and a port on this machine.
type host struct{ Options }

func (h host) configFile() string { return "/etc/slipway-fleet/" + h.Config.Name + ".json" }

func (h host) onDisk(path string) string { return filepath.Join(h.Root, path) }

func (h host) exists(context.Context) (bool, error) {
	_, err := os.Stat(h.onDisk(h.configFile()))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// prepare first tries what the daemon will, so that one that runs is not replaced by one that cannot.
func (h host) prepare(ctx context.Context) error {
	root, err := fleet.RootOf(h.Config)
	if err != nil {
		return err
	}
	if err := root.Reaches(h.Config.NATS.URL); err != nil {
		return fmt.Errorf("nothing was changed, because the daemon could not start: %w", err)
	}
	// Whatever else has the port would be taken for a healthy daemon.
	if installed, _ := h.exists(ctx); !installed {
		listener, err := net.Listen("tcp", fmt.Sprint(":", h.Config.Deployment.Service.Port))
		if err != nil {
			return fmt.Errorf("deployment.service.port cannot be used: %w", err)
		}
		_ = listener.Close()
	}
	data, err := json.MarshalIndent(h.Config, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(datadir.File{Data: data, Durable: true}.Write(h.onDisk(h.configFile())), os.MkdirAll(h.onDisk(h.Config.Snapshot.LocalPath), 0o700))
}

func (h host) removeFile(path string) error {
	if err := os.Remove(h.onDisk(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (h host) serveArgs() []string {
	return []string{"fleet", "serve", "--config", h.configFile(), "--secrets-dir", h.Config.SecretsDir}
}

func (h host) limits() (milliCPU, memory int64) {
	limits := h.Config.Deployment.Resources.Limits
	cpu, bytes := resource.MustParse(limits.CPU), resource.MustParse(limits.Memory)
	return cpu.MilliValue(), bytes.Value()
}

func (h host) health(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("https://127.0.0.1:%d/healthz", h.Config.Deployment.Service.Port), nil)
	if err != nil {
		return err
	}
	// As a kubelet's probe does, this sends nothing secret and checks no certificate.
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	reply, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the daemon does not answer: %w", err)
	}
	if _ = reply.Body.Close(); reply.StatusCode != http.StatusOK {
		return errors.New("the daemon runs, but cannot reach NATS or a daemon that decides")
	}
	return nil
}

// start runs commands, and waits until the daemon is healthy. logs is the command that shows why it is not.
func (h host) start(ctx context.Context, logs string, commands ...[]string) error {
	if err := run(ctx, commands...); err != nil {
		return err
	}
	for last := context.DeadlineExceeded; ; {
		err := h.health(ctx)
		if err == nil {
			return nil
		} else if ctx.Err() != nil {
			return fmt.Errorf("it did not become healthy: %w; '%s' says why", last, logs)
		}
		last = err
		time.Sleep(200 * time.Millisecond)
	}
}

func run(ctx context.Context, commands ...[]string) error {
	for _, words := range commands {
		if out, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s %s: %w: %s", words[0], words[1], err, bytes.TrimSpace(out))
		}
	}
	return nil
}
