//go:build linux

package host

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
		t.Errorf("want %q, got %v", want, err)
	}
}

func TestCheckPrograms(t *testing.T) {
	for installed, want := range map[string]string{
		"runc nft mount":     "",
		"mount apt-get":      "sudo apt-get install runc nftables",
		"mount runc dnf":     "sudo dnf install nftables",
		"mount nft whatever": "install the packages runc",
	} {
		wantError(t, checkPrograms(func(name string) string {
			if slices.Contains(strings.Fields(installed), name) {
				return "/bin/" + name
			}
			return ""
		}), want)
	}
}

func TestCheckCgroups(t *testing.T) {
	mount := func(options string) Mount { return Mount{Path: cgroupRoot, Options: strings.Split(options, ",")} }
	all := []string{"cpuset", "cpu", "io", "memory", "pids"}
	wantError(t, checkCgroups([]Mount{mount("rw")}, true, all), "")
	wantError(t, checkCgroups([]Mount{mount("rw")}, true, []string{"cpuset", "cpu", "pids"}), "cgroup_enable=memory")
	wantError(t, checkCgroups([]Mount{mount("ro")}, true, all), "read-only")
	wantError(t, checkCgroups([]Mount{mount("rw,cpu,cpuacct"), mount("rw,cpuset"), mount("rw,memory"), mount("rw,pids")}, false, nil), "")
	wantError(t, checkCgroups([]Mount{mount("rw,cpu,cpuacct"), mount("rw,cpuset"), mount("rw,memory")}, false, nil), "pids")
	wantError(t, checkCgroups(nil, false, nil), "no cgroups are mounted")
}

func TestParseResolver(t *testing.T) {
	for conf, want := range map[string]string{
		"": "{[] []}",
		"# stub\nnameserver 127.0.0.53\noptions edns0\nsearch .\n":                        "{[127.0.0.53] []}",
		"domain old\r\nnameserver\t::1 ; local\r\nnameserver bad\r\nsearch a.test b.test": "{[::1] [a.test b.test]}",
	} {
		if got := fmt.Sprint(parseResolver(conf)); got != want {
			t.Errorf("%q gave %s", conf, got)
		}
	}
}
