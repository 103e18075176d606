//go:build linux

package host

import (
	"net/netip"
	"os"
	"strings"
)

// Resolver is the host's DNS configuration.
type Resolver struct {
	Servers []netip.Addr
	Search  []string
}

// ReadResolver reads /etc/resolv.conf, which may be absent.
func ReadResolver() Resolver {
	data, _ := os.ReadFile("/etc/resolv.conf")
	return parseResolver(string(data))
}

func parseResolver(conf string) Resolver {
	var r Resolver
	for line := range strings.Lines(conf) {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case fields[0] == "nameserver":
			if server, err := netip.ParseAddr(fields[1]); err == nil {
				r.Servers = append(r.Servers, server)
			}
		case fields[0] == "search" || fields[0] == "domain":
			r.Search = nil
			for _, domain := range fields[1:] {
				// systemd-resolved writes "search ." for none.
				if domain != "." {
					r.Search = append(r.Search, domain)
				}
			}
		}
	}
	return r
}
