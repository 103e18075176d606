package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/wireguard"
)

// encryption is what "slipway cluster encryption" prints.
type encryption struct {
	PodTraffic     bool                 `json:"podTraffic"`
	PodKeyLifetime string               `json:"podKeyLifetime"`
	Nodes          []wireguard.Standing `json:"nodes"`
}

func encryptionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "encryption",
		Short: "Show or change how pods' traffic between machines is encrypted",
		Long:  "Show each machine's WireGuard key, after changing what is given. A change returns once every machine that is up has followed it.",
		Example: `  slipway cluster encryption --pod-traffic
  slipway cluster encryption --rotate-pod-keys
  slipway cluster encryption --pod-traffic=false`,
		Args: cobra.NoArgs,
	}
	flags, output := cmd.Flags(), outputFlag(cmd)
	on := flags.Bool("pod-traffic", false, "send pods' traffic between machines through WireGuard")
	lifetime := flags.Duration("pod-key-lifetime", 0, "how long a key is used: at least 10s, or 0 for the default of 24h")
	rotate := flags.Bool("rotate-pod-keys", false, "replace every machine's key now")
	return withRoster(cmd, func(ctx context.Context, o *operator, _ []string) error {
		stored, err := o.ChangeSettings(ctx, func(s *clusterapi.ClusterSettings) error {
			settings := &s.Spec.Encryption
			if flags.Changed("pod-traffic") {
				settings.PodTraffic = *on
			}
			if flags.Changed("pod-key-lifetime") {
				settings.PodKeyLifetime.Duration = *lifetime
			}
			if *rotate && !settings.PodTraffic {
				return errors.New("pods' traffic is not encrypted, so there is no key to rotate; turn it on with --pod-traffic")
			} else if *rotate {
				settings.PodKeyGeneration++
			}
			return nil
		})
		if err != nil {
			return err
		}
		settings := stored.Spec.Encryption
		shown := encryption{PodTraffic: settings.PodTraffic, PodKeyLifetime: wireguard.KeyLifetime(settings).String()}
		if flags.Changed("pod-traffic") || *rotate {
			shown.Nodes, err = o.awaitEncryption(ctx)
		} else {
			shown.Nodes, err = wireguard.Survey(ctx, o.Roster, settings)
		}
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), shown, shown.print)
	})
}

func (o *operator) awaitEncryption(ctx context.Context) ([]wireguard.Standing, error) {
	var said string
	for {
		// Again each time, as somebody else may change them.
		settings, err := o.Settings(ctx)
		var all []wireguard.Standing
		if err == nil {
			all, err = wireguard.Survey(ctx, o.Roster, settings.Spec.Encryption)
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%w, waiting for %s; the setting stays, and 'slipway doctor' says what to do", context.Cause(ctx), said)
		} else if err != nil {
			return nil, err
		}
		var waits []string
		for _, s := range all {
			switch s.State {
			case wireguard.Failed:
				return nil, fmt.Errorf("WireGuard fails on %s: %s; the setting stays, so mend that or give --pod-traffic=false", s.Node, s.Message)
			case wireguard.Changing, wireguard.Cut:
				waits = append(waits, s.Node+" ("+s.Message+")")
			}
		}
		if len(waits) == 0 {
			return all, nil
		}
		if text := strings.Join(waits, ", "); text != said {
			said = text
			o.say("Waiting for " + text)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (e encryption) print(w io.Writer) error {
	if e.PodTraffic {
		fmt.Fprintf(w, "Encryption of pods' traffic is on. A key lasts %s.\n", e.PodKeyLifetime)
	} else {
		fmt.Fprintln(w, "Encryption of pods' traffic is off.")
	}
	if len(e.Nodes) == 0 {
		fmt.Fprintln(w, "This cluster has one machine, so no traffic passes between machines.")
		return nil
	}
	return printTable(w, "NODE,STATE,WIREGUARD,PUBLIC KEY,CREATED,MESSAGE", mapped(e.Nodes, func(s wireguard.Standing) []string {
		created := "-"
		if !s.KeyCreated.IsZero() {
			created = localTime(s.KeyCreated)
		}
		return []string{s.Node, string(s.State), orDash(string(s.Implementation)), orDash(s.PublicKey), created, s.Message}
	}))
}
