package render

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
)

// remoteBase is a folder in another repository.
type remoteBase struct {
	remote
	dir string
}

var (
	remoteStart = regexp.MustCompile(`^(?i)((?:https?|ssh|git|file)://[^/]*/|[a-z][\w.-]*@[^/:]+[:/]|github\.com[:/])(.*)$`)
	repoEnd     = regexp.MustCompile(`^(.*_git/[^/]+)/*(.*)$|^(.*?)//(.*)$|^(.*?\.git)(?:/(.*))?$`)
)

// parseRemoteBase reads Kustomize's notation, REPOSITORY//FOLDER?ref=REVISION. Without the two
// slashes the repository ends at ".git", or after two parts. An address with no
// sign of Git in it is not certain, as it may be that of a plain file.
func parseRemoteBase(entry string) (base remoteBase, certain, ok bool) {
	address, forced := strings.CutPrefix(entry, "git::")
	address, rawQuery, _ := strings.Cut(address, "?")
	m := remoteStart.FindStringSubmatch(address)
	if m == nil {
		return base, false, false
	}
	host, rest := m[1], m[2]
	web := strings.HasPrefix(strings.ToLower(host), "http")
	switch {
	case strings.HasPrefix(strings.ToLower(host), "github.com"):
		host = "https://github.com/"
	case !strings.Contains(host, "://"):
		host = host[:len(host)-1] + ":"
	}
	query, _ := url.ParseQuery(rawQuery) // What does parse is used.
	base.Revision = cmp.Or(query.Get("ref"), query.Get("version"))
	if end := repoEnd.FindStringSubmatch(rest); end != nil {
		base.URL, base.dir = host+end[1]+end[3]+end[5], end[2]+end[4]+end[6]
		return base, true, true
	}
	parts := strings.SplitN(rest, "/", 3)
	if base.URL = host + rest; len(parts) == 3 && !strings.HasPrefix(host, "file:") {
		base.URL, base.dir = host+parts[0]+"/"+parts[1], parts[2]
	}
	file := strings.HasSuffix(rest, ".yaml") || strings.HasSuffix(rest, ".yml") || strings.HasSuffix(rest, ".json") || strings.HasSuffix(rest, "/raw")
	return base, forced || !web || base.Revision != "" && !file, true
}
