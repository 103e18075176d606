//go:build linux

package node

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/cluster/pki"
)

const (
	dockerHub   = "docker.io"
	anyRegistry = "*"
)

var registryHost = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]{1,5})?$`)

// Registries says how a node pulls images. Keys are hosts as image names give them, such as docker.io or localhost:5000.
type Registries struct {
	Mirrors map[string][]string `json:"mirrors,omitempty"` // URLs, tried in order before the registry; the key * matches all others
	Logins  map[string]Login    `json:"logins,omitempty"`  // a key may go on with a path
	CAs     map[string]string   `json:"cas,omitempty"`     // PEM, trusted besides the system's
}

// Login is a user's name and password at a registry.
type Login struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// Validate checks every entry.
func (r Registries) Validate() error {
	for registry, mirrors := range r.Mirrors {
		if registry != anyRegistry && !registryHost.MatchString(registry) {
			return fmt.Errorf("%q is not a registry's host, such as docker.io or registry.example.com:5000", registry)
		}
		for _, mirror := range mirrors {
			u, err := url.Parse(mirror)
			if err != nil || (u.Scheme != "http" && u.Scheme != "https") || !registryHost.MatchString(u.Host) || u.User != nil {
				return fmt.Errorf("a mirror of %s is not an http or https URL without credentials, such as https://mirror.example.com", registry)
			}
		}
	}
	for registry, bundle := range r.CAs {
		if !registryHost.MatchString(registry) {
			return fmt.Errorf("%q is not a registry's host, such as registry.example.com:5000", registry)
		}
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(bundle)) {
			return fmt.Errorf("the CA file for %s holds no PEM certificate", registry)
		}
	}
	return nil
}

// ParseLogins reads the credentials in a Docker config.json.
func ParseLogins(config []byte) (map[string]Login, error) {
	var file struct {
		Auths map[string]struct {
			Login
			Auth string `json:"auth"`
		} `json:"auths"`
	}
	if err := json.Unmarshal(config, &file); err != nil {
		return nil, fmt.Errorf("it is not a Docker config.json: %w", err)
	}
	logins := map[string]Login{}
	for registry, entry := range file.Auths {
		if entry.Auth != "" {
			decoded, err := base64.StdEncoding.DecodeString(entry.Auth)
			var found bool
			if entry.Username, entry.Password, found = strings.Cut(string(decoded), ":"); err != nil || !found {
				return nil, fmt.Errorf(`the "auth" of %s is not USER:PASSWORD in base64`, registry)
			}
		}
		if entry.Password == "" {
			return nil, fmt.Errorf("it has no password for %s, which Docker may keep in a credential helper; write a file that has with: docker --config DIR login %[1]s", registry)
		}
		logins[registryKey(registry)] = entry.Login
	}
	if len(logins) == 0 {
		return nil, errors.New(`it has no credentials under "auths"`)
	}
	return logins, nil
}

// registryKey drops what "docker login" may leave around a host.
func registryKey(entry string) string {
	entry = strings.TrimPrefix(strings.TrimPrefix(entry, "https://"), "http://")
	entry = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(entry, "/"), "/v1"), "/v2")
	if entry == "index.docker.io" || entry == "registry-1.docker.io" {
		return dockerHub
	}
	return entry
}

// dockerConfig is read by kubelet, which offers the credentials for any pod's image.
func (r Registries) dockerConfig() string {
	logins := map[string]Login{}
	maps.Copy(logins, r.Logins)
	if login, ok := logins[dockerHub]; ok {
		logins["index.docker.io"] = login // kubelet's name for where "nginx" comes from
	}
	data, _ := json.Marshal(map[string]map[string]Login{"auths": logins})
	return string(data)
}

// writeHosts writes containerd's hosts.toml for each registry, and returns their parent folder.
func (r Registries) writeHosts(folder *pki.Folder) string {
	const hosts = "containerd/hosts"
	trust := func(host string) string {
		if r.CAs[host] == "" {
			return ""
		}
		return fmt.Sprintf("ca = %q\n", folder.File("containerd/cas/"+host+".crt", r.CAs[host]))
	}
	for _, registry := range slices.Concat(slices.Collect(maps.Keys(r.Mirrors)), slices.Collect(maps.Keys(r.CAs))) {
		var toml strings.Builder
		toml.WriteString(trust(registry))
		for _, mirror := range r.Mirrors[registry] {
			u, _ := url.Parse(mirror) // checked by Validate
			fmt.Fprintf(&toml, "\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n%s", mirror, trust(u.Host))
			if strings.HasPrefix(u.Path, "/v2/") {
				toml.WriteString("override_path = true\n")
			}
			// kubelet passes on only the credentials of the registry that the image names.
			if login, ok := r.Logins[u.Host]; ok {
				basic := base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
				fmt.Fprintf(&toml, "header = { Authorization = %q }\n", "Basic "+basic)
			}
		}
		if registry == anyRegistry {
			registry = "_default"
		}
		folder.File(filepath.Join(hosts, registry, "hosts.toml"), toml.String())
	}
	return filepath.Join(folder.Path, hosts)
}
