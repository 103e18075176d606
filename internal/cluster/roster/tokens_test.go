package roster

import (
	"strings"
	"testing"
)

func TestATokenIsFoundInWhatACommandPrinted(t *testing.T) {
	head := "SLWTKN-1-" + strings.Repeat("0", 64) + "-"
	token, other := head+strings.Repeat("a", 26), head+strings.Repeat("b", 26)
	for text, want := range map[string]string{
		token: token,
		token + "\r\nIt lasts until tomorrow.\r\n":              token,
		"    docker swarm join --token " + token + " 192.0.2.1": token,
		token[:len(token)-1]:                                    "",
		token + "\n" + other:                                    "",
	} {
		if got, err := FindToken(text); got != want || (err == nil) != (want != "") || (err != nil && strings.Contains(err.Error(), head)) {
			t.Errorf("in %q: got %q, %v", text, got, err)
		}
	}
}
