package cli

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/node"
)

// settingFlag is a flag of "slipway up" that is kept. set receives its values
// but for empty ones: at most one, unless the flag repeats.
type settingFlag struct {
	name, usage string
	repeats     bool
	set         func(s *cluster.Settings, values []string) error
}

var settingFlags = []settingFlag{
	{"listen", "`ADDRESS[:PORT]` of the server; the address also serves Kubernetes and LoadBalancer Services (default 127.0.0.1:8443)", false,
		func(s *cluster.Settings, v []string) (err error) {
			s.Listen, err = parseListen(strings.Join(v, ""), cluster.DefaultSettings().Listen)
			return err
		}},
	{"api-port", "`PORT` of the Kubernetes API (default 6443)", false, func(s *cluster.Settings, v []string) (err error) {
		s.APIPort, err = parsePort(strings.Join(v, ""), cluster.DefaultSettings().APIPort)
		return err
	}},
	{"tls-san", "another `NAME` or address for the certificates of the server and Kubernetes", true, func(s *cluster.Settings, v []string) error {
		s.TLSNames = v
		return nil
	}},
	{"node-name", "`NAME` of the node, fixed at the first start (default: the host name)", false, func(s *cluster.Settings, v []string) error {
		s.NodeName = append(v, cluster.DefaultSettings().NodeName)[0]
		return nil
	}},
	{"pod-range", "`CIDR` for pods, fixed at the first start (default: one that is free)", false, func(s *cluster.Settings, v []string) (err error) {
		s.Ranges.Pods, err = parseRange(v)
		return err
	}},
	{"service-range", "`CIDR` for Services, fixed at the first start (default: one that is free)", false, func(s *cluster.Settings, v []string) (err error) {
		s.Ranges.Services, err = parseRange(v)
		return err
	}},
	{"engine-dir", "`DIR` that holds slipway-engine or upstream's binaries (or SLIPWAY_ENGINE_DIR; default: beside slipway)", false, func(s *cluster.Settings, v []string) error {
		dirs, err := realFolders(v)
		s.EngineDir = strings.Join(dirs, "")
		return err
	}},
	{"allow-file-root", "`DIR` beneath which applications may use local Git repositories", true, func(s *cluster.Settings, v []string) (err error) {
		s.FileRoots, err = realFolders(v)
		return err
	}},
	{"registry-mirror", "`REGISTRY=URL` to try before that registry; * stands for all others", true, setMirrors},
	{"registry-auth", "Docker config.json `FILE` whose credentials the node pulls images with", false, setLogins},
	{"registry-ca", "`REGISTRY=FILE` with a PEM certificate to trust for that registry or mirror", true, setRegistryCAs},
	{"http-proxy", "proxy `URL` for images and sources over http (default: HTTP_PROXY)", false, func(s *cluster.Settings, v []string) error {
		s.Proxy.HTTP = strings.Join(v, "")
		return nil
	}},
	{"https-proxy", "proxy `URL` for images and sources over https (default: HTTPS_PROXY)", false, func(s *cluster.Settings, v []string) error {
		s.Proxy.HTTPS = strings.Join(v, "")
		return nil
	}},
	{"no-proxy", "comma-separated `HOSTS` to reach without a proxy (default: NO_PROXY)", false, func(s *cluster.Settings, v []string) error {
		s.Proxy.Except = strings.Join(v, "")
		return nil
	}},
}

// settingsFlags adds flags to cmd, and returns a function that applies those that were given.
func settingsFlags(cmd *cobra.Command, flags []settingFlag) func(*cluster.Settings) error {
	given := map[string][]string{}
	for _, flag := range flags {
		if flag.repeats {
			flag.usage += " (repeatable)"
		}
		cmd.Flags().Func(flag.name, flag.usage, func(value string) error {
			if !flag.repeats {
				delete(given, flag.name)
			}
			given[flag.name] = append(given[flag.name], value)
			return nil
		})
	}
	return func(s *cluster.Settings) error {
		for _, flag := range flags {
			if values, ok := given[flag.name]; ok {
				if err := flag.set(s, slices.DeleteFunc(values, func(v string) bool { return v == "" })); err != nil {
					return fmt.Errorf("--%s: %w", flag.name, err)
				}
			}
		}
		return s.Validate()
	}
}

func parseListen(value string, fallback netip.AddrPort) (netip.AddrPort, error) {
	hostPart, portPart, err := net.SplitHostPort(value)
	if err != nil {
		hostPart, portPart = value, ""
	}
	address := fallback.Addr()
	// ":9443" moves the port only. Opening the cluster to the network takes an explicit 0.0.0.0.
	if hostPart == "localhost" {
		address = cluster.DefaultSettings().Listen.Addr()
	} else if hostPart != "" {
		if address, err = netip.ParseAddr(hostPart); err != nil {
			return fallback, fmt.Errorf("%q is not an IP address; give one of this machine's, or 0.0.0.0 for all", hostPart)
		}
	}
	port, err := parsePort(portPart, fallback.Port())
	return netip.AddrPortFrom(address, port), err
}

func parsePort(value string, fallback uint16) (uint16, error) {
	if value == "" {
		return fallback, nil
	}
	port, err := strconv.ParseUint(value, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port between 1 and 65535", value)
	}
	return uint16(port), nil
}

func parseRange(values []string) (netip.Prefix, error) {
	if len(values) == 0 {
		return netip.Prefix{}, nil
	}
	prefix, err := netip.ParsePrefix(values[0])
	if err != nil {
		return prefix, fmt.Errorf("%q is not a range such as 10.212.0.0/16", values[0])
	}
	return prefix, nil
}

func realFolders(paths []string) ([]string, error) {
	var folders []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is not a folder", path)
		}
		folder, err := filepath.Abs(path)
		if err == nil {
			folder, err = filepath.EvalSymlinks(folder)
		}
		if err != nil {
			return nil, err
		}
		folders = append(folders, folder)
	}
	return folders, nil
}

func setMirrors(s *cluster.Settings, values []string) error {
	s.Registries.Mirrors = map[string][]string{}
	for _, value := range values {
		registry, mirror, ok := strings.Cut(value, "=")
		if !ok {
			return errors.New("give REGISTRY=URL, such as docker.io=https://mirror.example.com")
		}
		s.Registries.Mirrors[registry] = append(s.Registries.Mirrors[registry], mirror)
	}
	return nil
}

func setLogins(s *cluster.Settings, values []string) error {
	s.Registries.Logins = nil
	for _, path := range values {
		config, err := datadir.ReadText(path)
		if err != nil {
			return err
		}
		if s.Registries.Logins, err = node.ParseLogins(config); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func setRegistryCAs(s *cluster.Settings, values []string) error {
	s.Registries.CAs = map[string]string{}
	for _, value := range values {
		registry, path, ok := strings.Cut(value, "=")
		if !ok {
			return errors.New("give REGISTRY=FILE, such as registry.example.com=ca.crt")
		}
		bundle, err := datadir.ReadText(path)
		if err != nil {
			return err
		}
		s.Registries.CAs[registry] += string(bundle) + "\n"
	}
	return nil
}
