//go:build linux

package cluster

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"slipway.dev/slipway/internal/cluster/datadir"
)

// version1 must be read for ever.
const version1 = `{
  "version": 1,
  "nodeName": "dock",
  "listen": "0.0.0.0:9443",
  "apiPort": 7443,
  "tlsNames": ["dock.example.com"],
  "ranges": {"pods": "10.90.0.0/20", "services": "10.91.0.0/24"},
  "engineDir": "/opt/engine",
  "fileRoots": ["/srv/git"],
  "registries": {"mirrors": {"docker.io": ["https://mirror.example.com"]}, "logins": {"ghcr.io": {"username": "u", "password": "p"}}},
  "proxy": {"https": "http://proxy.example.com:3128", "except": ".example.com"},
  "caller": {"uid": 1000, "gid": 1000}
}`

func load(t *testing.T, content string) (Settings, error) {
	dir := datadir.Dir(t.TempDir())
	if err := os.WriteFile(dir.SettingsFile(), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadSettings(dir)
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	want, err := load(t, version1)
	if err != nil || want.serverURL() != "https://127.0.0.1:9443" || want.Registries.Logins["ghcr.io"].Password != "p" {
		t.Fatalf("%+v, %v", want, err)
	}
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(version1)
	for _, content := range []string{"\ufeff" + version1, strings.ReplaceAll(version1, "\n", "\r\n"), utf16} {
		if got, err := load(t, content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.20q gave %+v, %v", content, got, err)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for _, test := range [][3]string{
		{`"version": 1`, `"version": 2, "novel": true`, "newer slipway"},
		{`7443,`, `7443`, "settings.json:6:"},
		{`"apiPort"`, `"apiProt"`, `unknown field "apiProt"`},
		{`10.91.0.0/24`, `10.90.1.0/24`, "overlaps"},
	} {
		if _, err := load(t, strings.Replace(version1, test[0], test[1], 1)); err == nil || !strings.Contains(err.Error(), test[2]) {
			t.Errorf("want %q, got %v", test[2], err)
		}
	}
}

func TestProxySettingsComeBeforeTheEnvironment(t *testing.T) {
	for name, value := range map[string]string{"HTTP_PROXY": "", "http_proxy": "http://env:1", "HTTPS_PROXY": "http://env:2", "SSL_CERT_FILE": "", "SSL_CERT_DIR": ""} {
		t.Setenv(name, value)
	}
	s, _ := load(t, version1)
	want := []string{"HTTP_PROXY=http://env:1", "HTTPS_PROXY=http://proxy.example.com:3128",
		"NO_PROXY=.example.com,localhost,127.0.0.0/8,.svc,.cluster.local,10.90.0.0/20,10.91.0.0/24"}
	if got := s.outboundEnv(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestNodeName(t *testing.T) {
	for hostname, want := range map[string]string{
		"Work_Laptop.local": "work-laptop", "": "slipway", "ноутбук": "slipway", strings.Repeat("a", 62) + "-b": strings.Repeat("a", 62),
	} {
		if got := nodeName(hostname); got != want {
			t.Errorf("%q gave %q", hostname, got)
		}
	}
}
