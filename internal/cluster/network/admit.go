//go:build linux

package network

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway.dev/slipway/internal/cluster/host"
)

// Docker and ufw drop by default what they do not know, and a packet must pass
// every chain, so an accept in our own table cannot help. Each such chain gets
// rules at its end, where they override its policy but none of its rules. They
// use only matches that iptables can read back, or it would refuse the table.

const (
	admitComment = "slipway-pods"
	admitPeriod  = 15 * time.Second
	legacy       = "iptables-legacy"
)

var admittedHandle = regexp.MustCompile(`(?m)comment "` + admitComment + `" # handle (\d+)$`)

type admission struct{ nft, iptables string }

func (n Network) admissions() map[string][]admission {
	links, all := []string{Bridge}, map[string][]admission{}
	if n.Underlay.IsValid() {
		links = append(links, crossLinks...)
	}
	for _, link := range links {
		in, out := `iifname "`+link+`"`, `oifname "`+link+`"`
		all["forward"] = append(all["forward"], admission{in, "-i " + link}, admission{out, "-o " + link})
		all["input"] = append(all["input"], admission{in + " ip daddr " + n.Address().String(), "-i " + link + " -d " + n.Address().String()})
	}
	return all
}

// KeepAdmitted repeats Admit until ctx ends, since a firewall may start or reload at any time.
func (n Network) KeepAdmitted(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(admitPeriod):
		}
		if err := n.Admit(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("could not let pods through the host's firewall", "error", err)
		}
	}
}

// Admit lets the pods' traffic through other programs' chains that would drop it.
func (n Network) Admit(ctx context.Context) error {
	chains, err := listChains(ctx)
	if err != nil {
		return err
	}
	admissions := n.admissions()
	for _, c := range chains {
		if c.Policy != "drop" || !c.admits() {
			continue
		}
		handles, err := admitted(ctx, c)
		if err != nil {
			return err
		}
		if len(handles) > 0 {
			continue
		}
		var script strings.Builder
		for _, rule := range admissions[c.Hook] {
			fmt.Fprintf(&script, "add rule %s %s counter accept comment %q\n", c, rule.nft, admitComment)
		}
		if err := nft(ctx, script.String()); err != nil {
			return err
		}
	}
	rules, err := legacyRules(ctx)
	if err != nil {
		return err
	}
	for hook, wanted := range admissions {
		name := strings.ToUpper(hook)
		if !slices.Contains(rules, "-P "+name+" DROP") || slices.ContainsFunc(rules, func(rule string) bool {
			return strings.HasPrefix(rule, "-A "+name+" ") && strings.Contains(rule, admitComment)
		}) {
			continue
		}
		for _, rule := range wanted {
			if err := runLegacy(ctx, "-A "+name+" "+rule.iptables+" -m comment --comment "+admitComment+" -j ACCEPT"); err != nil {
				return err
			}
		}
	}
	return nil
}

// revoke removes what Admit added.
func revoke(ctx context.Context) error {
	chains, err := listChains(ctx)
	if err != nil {
		return err
	}
	for _, c := range slices.DeleteFunc(chains, func(c chain) bool { return !c.admits() }) {
		handles, err := admitted(ctx, c)
		if err != nil {
			return err
		}
		for _, handle := range handles {
			if err := nft(ctx, fmt.Sprintf("delete rule %s handle %s\n", c, handle)); err != nil {
				return err
			}
		}
	}
	rules, err := legacyRules(ctx)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if strings.Contains(rule, "--comment "+admitComment+" ") {
			if err := runLegacy(ctx, "-D"+strings.TrimPrefix(rule, "-A")); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c chain) admits() bool {
	return (c.Hook == "forward" || c.Hook == "input") && (c.Family == "ip" || c.Family == "inet")
}

func admitted(ctx context.Context, c chain) (handles []string, err error) {
	listing, err := host.Run(ctx, "", "nft", "--handle", "list", "chain", c.Family, c.Table, c.Name)
	for _, match := range admittedHandle.FindAllSubmatch(listing, -1) {
		handles = append(handles, string(match[1]))
	}
	return handles, err
}

// legacyRules lists the filter table of the older kernel interface, without causing it to be loaded.
func legacyRules(ctx context.Context) ([]string, error) {
	tables, _ := os.ReadFile("/proc/self/net/ip_tables_names")
	if !slices.Contains(strings.Fields(string(tables)), "filter") || host.Program(legacy) == "" {
		return nil, nil
	}
	out, err := host.Run(ctx, "", legacy, "--wait", "-S")
	return strings.Split(string(out), "\n"), err
}

func runLegacy(ctx context.Context, rule string) error {
	_, err := host.Run(ctx, "", legacy, strings.Fields("--wait "+rule)...)
	return err
}
