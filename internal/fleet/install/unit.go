package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"slipway.dev/slipway/internal/cluster/datadir"
)

type unit struct{ host }

func (u unit) name() string { return u.Config.Name + ".service" }
func (u unit) file() string { return "/etc/systemd/system/" + u.name() }
func (u unit) logs() string { return "journalctl --unit " + u.name() }

const unitMark = "# Written by 'slipway fleet install'.\n"

func (u unit) plan() (string, error) {
	self, err := os.Executable()
	specifiers := strings.NewReplacer("%", "%%")
	command := specifiers.Replace(strconv.Quote(self))
	for _, word := range u.serveArgs() {
		command += " " + strings.ReplaceAll(specifiers.Replace(strconv.Quote(word)), "$", "$$")
	}
	milliCPU, memory := u.limits()
	return unitMark + fmt.Sprintf(`[Unit]
Description=Slipway build fleet (version %s)
Wants=network-online.target
After=network-online.target

[Service]
ExecStart=%s
Restart=always
RestartSec=2
CPUQuota=%d%%
MemoryMax=%d
NoNewPrivileges=yes
ProtectSystem=strict
ReadWritePaths=%s

[Install]
WantedBy=multi-user.target
`, specifiers.Replace(u.Config.Version), command, (milliCPU+9)/10, memory, specifiers.Replace(strconv.Quote(u.Config.Snapshot.LocalPath))), err
}

// exists refuses a unit of the same name that is somebody else's.
func (u unit) exists(context.Context) (bool, error) {
	text, err := os.ReadFile(u.onDisk(u.file()))
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	} else if err == nil && !strings.HasPrefix(string(text), unitMark) {
		err = fmt.Errorf("%s was not written by slipway; choose another name", u.file())
	}
	return err == nil, err
}

func (u unit) apply(ctx context.Context) error {
	text, err := u.plan()
	if err == nil {
		err = u.prepare(ctx)
	}
	if err == nil {
		err = datadir.File{Data: []byte(text), Mode: 0o644, Durable: true}.Write(u.onDisk(u.file()))
	}
	if err != nil {
		return err
	}
	return u.start(ctx, u.logs(), []string{"systemctl", "daemon-reload"}, []string{"systemctl", "enable", u.name()}, []string{"systemctl", "restart", u.name()})
}

func (u unit) restart(ctx context.Context) error {
	return u.start(ctx, u.logs(), []string{"systemctl", "restart", u.name()})
}

func (u unit) remove(ctx context.Context) error {
	if exists, err := u.exists(ctx); !exists {
		return err
	}
	if err := run(ctx, []string{"systemctl", "disable", "--now", u.name()}); err != nil {
		return err
	}
	return errors.Join(u.removeFile(u.file()), u.removeFile(u.configFile()), run(ctx, []string{"systemctl", "daemon-reload"}))
}
