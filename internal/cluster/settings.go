//go:build linux

package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/node"
)

const settingsVersion = 1

var loopback = netip.MustParseAddr("127.0.0.1")

// Settings are what "slipway up" was given. They are kept, so that the next start needs no flags.
type Settings struct {
	Version    int             `json:"version"`
	NodeName   string          `json:"nodeName"`
	Listen     netip.AddrPort  `json:"listen"` // of the Slipway server; its address is also the API server's and the load balancer's
	APIPort    uint16          `json:"apiPort"`
	TLSNames   []string        `json:"tlsNames,omitempty"`
	Ranges     network.Ranges  `json:"ranges"` // chosen at the first start if not set
	EngineDir  string          `json:"engineDir,omitempty"`
	FileRoots  []string        `json:"fileRoots,omitempty"`
	Registries node.Registries `json:"registries,omitzero"`
	Proxy      Proxy           `json:"proxy,omitzero"`
	Build      bool            `json:"build,omitempty"`
	Caller     *datadir.Owner  `json:"caller,omitempty"` // who last ran it through sudo
	Agent      *AgentSettings  `json:"agent,omitempty"`  // set by "slipway node run"
}

// Proxy says how images and sources are fetched. An empty field falls back on the environment of "slipway up".
type Proxy struct {
	HTTP   string `json:"http,omitempty"`
	HTTPS  string `json:"https,omitempty"`
	Except string `json:"except,omitempty"` // as in NO_PROXY
}

// DefaultSettings are those of a cluster started with no flags.
func DefaultSettings() Settings {
	hostname, _ := os.Hostname()
	return Settings{Version: settingsVersion, NodeName: nodeName(hostname), Listen: netip.AddrPortFrom(loopback, 8443), APIPort: controlplane.DefaultPorts.API}
}

// LoadSettings returns the settings kept in dir, or the defaults if it has none.
func LoadSettings(dir datadir.Dir) (Settings, error) {
	s := DefaultSettings()
	data, err := datadir.ReadText(dir.SettingsFile())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s, nil
	case errors.Is(err, fs.ErrPermission):
		return s, notYours(dir)
	case err != nil:
		return s, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&s)
	if s.Version > settingsVersion {
		return s, fmt.Errorf("%s has version %d, which needs a newer slipway", dir.SettingsFile(), s.Version)
	}
	if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
		return s, fmt.Errorf("%s:%d: %w", dir.SettingsFile(), 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if err == nil {
		err = s.Validate()
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w", dir.SettingsFile(), err)
	}
	return s, nil
}

func (s Settings) save(dir datadir.Dir) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return datadir.File{Data: append(data, '\n'), Durable: true}.Write(dir.SettingsFile())
}

// nodeName makes a valid name out of any host name.
func nodeName(hostname string) string {
	hostname, _, _ = strings.Cut(strings.ToLower(hostname), ".")
	name := strings.Join(strings.FieldsFunc(hostname, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-"), "slipway")
}

// Validate checks what can be checked without looking at the host.
func (s Settings) Validate() error {
	if len(validation.IsDNS1123Label(s.NodeName)) > 0 {
		return fmt.Errorf("%q cannot name a node: use at most 63 lower-case letters, digits and hyphens", s.NodeName)
	}
	if !s.Listen.Addr().Is4() || s.Listen.Addr().IsMulticast() {
		return fmt.Errorf("cannot listen on %s: give one of this machine's IPv4 addresses, or 0.0.0.0 for all", s.Listen.Addr())
	}
	if s.Listen.Port() == 0 || s.APIPort == 0 {
		return errors.New("a port must be between 1 and 65535")
	}
	for _, root := range s.FileRoots {
		if !filepath.IsAbs(root) {
			return fmt.Errorf("the file root %q is not an absolute path", root)
		}
	}
	for _, proxy := range []string{s.Proxy.HTTP, s.Proxy.HTTPS} {
		// The URL stays out of the message, since it may hold a password.
		if u, err := url.Parse(proxy); proxy != "" && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "socks5")) {
			return errors.New("a proxy must be an http, https or socks5 URL, such as http://proxy.example.com:3128")
		}
	}
	return errors.Join(s.Ranges.Validate(), s.Registries.Validate(), validateHosts(s.TLSNames), s.Agent.validate())
}

func validateHosts(names []string) error {
	for _, name := range names {
		if net.ParseIP(name) == nil && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(name, "*."))) > 0 {
			return fmt.Errorf("%q cannot go in a certificate: give a lower-case DNS name or an IP address", name)
		}
	}
	return nil
}

func (s Settings) serverURL() string {
	if s.Listen.Addr().IsUnspecified() {
		return "https://" + netip.AddrPortFrom(loopback, s.Listen.Port()).String()
	}
	return "https://" + s.Listen.String()
}

// hosts lists the names and addresses by which clients may call this machine.
func (s Settings) hosts() []string {
	hosts := append([]string{"localhost", loopback.String()}, s.TLSNames...)
	switch address := s.Listen.Addr(); {
	case address.IsUnspecified():
		hosts = append(hosts, s.NodeName)
		for _, address := range network.HostAddresses() {
			hosts = append(hosts, address.String())
		}
	case address != loopback:
		hosts = append(hosts, s.NodeName, address.String())
	}
	return hosts
}

// outboundEnv is for the two components that call out: containerd and the server.
func (s Settings) outboundEnv() []string {
	inherited := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))) }
	var env []string
	for _, variable := range [][2]string{{"HTTP_PROXY", s.Proxy.HTTP}, {"HTTPS_PROXY", s.Proxy.HTTPS}} {
		if value := cmp.Or(variable[1], inherited(variable[0])); value != "" {
			env = append(env, variable[0]+"="+value)
		}
	}
	if len(env) > 0 {
		own := fmt.Sprintf("localhost,127.0.0.0/8,.svc,.%s,%s,%s", controlplane.Domain, s.Ranges.Pods, s.Ranges.Services)
		env = append(env, "NO_PROXY="+strings.TrimPrefix(cmp.Or(s.Proxy.Except, inherited("NO_PROXY"))+","+own, ","))
	}
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
