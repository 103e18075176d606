//go:build linux

package cluster

import (
	"fmt"
	"strings"

	"slipway.dev/slipway/internal/cluster/datadir"
)

// UnitName is that of the systemd service.
const UnitName = "slipway-node.service"

// unitWord makes one word of a command line, in which systemd expands nothing.
var unitWord = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "%", "%%", "$", "$$")

// Unit returns the systemd service that runs the machine in dir. It holds no setting, since some are secrets.
func Unit(program string, dir datadir.Dir) string {
	return fmt.Sprintf(`[Unit]
Description=Slipway node
Wants=network-online.target
After=network-online.target time-sync.target
StartLimitIntervalSec=0

[Service]
ExecStart="%s" node run --data-dir "%s"
Restart=on-failure
RestartSec=5
# The supervisor stops its components in order, and manages their cgroups.
KillMode=mixed
TimeoutStopSec=3min
Delegate=yes
TasksMax=infinity
LimitNOFILE=1048576

[Install]
WantedBy=multi-user.target
`, unitWord.Replace(program), unitWord.Replace(dir.Path()))
}
