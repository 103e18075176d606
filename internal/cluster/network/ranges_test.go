//go:build linux

package network

import (
	"net/netip"
	"testing"
)

func TestFill(t *testing.T) {
	prefix := netip.MustParsePrefix
	for _, test := range []struct {
		given          Ranges
		used           []string
		pods, services string
	}{
		{Ranges{}, []string{"192.168.1.0/24", "172.17.0.0/16"}, "10.212.0.0/16", "10.213.0.0/16"},
		{Ranges{}, []string{"10.212.9.9/32"}, "10.213.0.0/16", "10.166.0.0/16"},
		{Ranges{}, []string{"10.0.0.0/8", "172.16.0.0/12"}, "100.108.0.0/16", "100.109.0.0/16"},
		{Ranges{Services: prefix("10.212.4.0/24")}, nil, "10.213.0.0/16", "10.212.4.0/24"},
		{Ranges{}, []string{"10.0.0.0/8", "172.16.0.0/12", "100.64.0.0/10"}, "", ""},
	} {
		var uses []Use
		for _, used := range test.used {
			uses = append(uses, Use{Prefix: prefix(used)})
		}
		got, err := test.given.Fill(uses)
		if test.pods == "" {
			if err == nil {
				t.Errorf("beside %v, chose %v", test.used, got)
			}
		} else if err != nil || got != (Ranges{prefix(test.pods), prefix(test.services)}) || got.Validate() != nil || got.Clash(uses) != nil {
			t.Errorf("beside %v, chose %v (%v)", test.used, got, err)
		}
	}
}
