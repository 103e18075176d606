package source

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

const (
	// UploadScheme begins the repoURL of an uploaded folder. What follows is only a label.
	UploadScheme = "upload://"
	// LocalURL is the repoURL of Options.Local.
	LocalURL = "local://"
	// FileName is the name of the only file in the snapshot of a Ref with File set.
	FileName = "file"
)

// Ref names content that may move, such as a branch or a range of chart versions.
type Ref struct {
	URL, Revision, Chart, TagPrefix string
	// Project picks project-scoped credentials. What one set of credentials
	// fetched is never served to a project that lacks them.
	Project string
	// PassCredentials sends a chart repository's credentials to the host that its index names for the archive.
	PassCredentials bool
	// File means that URL is the https address of a single file.
	File bool
}

// RefOf returns what an Application's source points at.
func RefOf(src v1alpha1.ApplicationSource, project string) Ref {
	return Ref{
		URL: src.RepoURL, Revision: src.TargetRevision, Chart: src.Chart, TagPrefix: src.TagPrefix, Project: project,
		PassCredentials: src.Chart != "" && src.Helm != nil && src.Helm.PassCredentials,
	}
}

type protocol int

const (
	protocolGit protocol = iota
	protocolIndex
	protocolOCI
	protocolUpload
	protocolFile
)

// locate says how a Ref is fetched, and from where.
func (r Ref) locate() (protocol, *url.URL, error) {
	raw := strings.TrimSpace(r.URL)
	if strings.HasPrefix(raw, UploadScheme) {
		return protocolUpload, &url.URL{Scheme: "upload", Host: "store"}, nil
	}
	if r.Chart != "" && raw != "" && !strings.Contains(raw, "://") {
		raw = "oci://" + raw
	}
	u, err := parseURL(raw)
	if err != nil {
		return 0, nil, err
	}
	if r.File {
		if u.Scheme != "https" {
			return 0, nil, errors.New("a remote file must have an https address")
		}
		return protocolFile, u, nil
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	switch {
	case slices.Contains(strings.Split(r.Chart, "/"), ".."):
		return 0, nil, fmt.Errorf("%q is not a chart's name", r.Chart)
	case u.Scheme == "oci":
		return protocolOCI, u, nil
	case r.Chart != "" && (u.Scheme == "https" || u.Scheme == "http"):
		return protocolIndex, u, nil
	case r.Chart != "":
		return 0, nil, errors.New("chart is set, so repoURL must be an https, http or OCI chart repository; for a chart in Git, set path")
	case slices.Contains([]string{"https", "http", "ssh", "git", "file"}, u.Scheme):
		return protocolGit, u, nil
	}
	return 0, nil, fmt.Errorf("the scheme %q is not supported: use https, http, ssh, git, file or oci", u.Scheme)
}

var scpLike = regexp.MustCompile(`^(?:([^@/\s]+)@)?(\[[0-9a-fA-F:]+\]|[^:/\s]+):(.*)$`)

// parseURL also takes Git's short forms. The path of user@host:path stays relative, as the host expects it.
func parseURL(raw string) (*url.URL, error) {
	raw = strings.TrimSpace(raw)
	var u *url.URL
	switch m := scpLike.FindStringSubmatch(raw); {
	case raw == "":
		return nil, errors.New("repoURL is empty")
	case filepath.IsAbs(raw):
		u = &url.URL{Scheme: "file", Path: raw}
	case strings.Contains(raw, "://"):
		var err error
		if u, err = url.Parse(raw); err != nil {
			return nil, errors.New("not a valid URL") // The parser's message would repeat a password.
		}
	case m != nil && (m[1] != "" || !startsWithPort(m[3])):
		u = &url.URL{Scheme: "ssh", Host: m[2], Path: m[3]}
		if m[1] != "" {
			u.User = url.User(m[1])
		}
	default:
		return nil, errors.New("not a URL: write it as https://HOST/PATH, git@HOST:PATH or oci://HOST/PATH")
	}
	u.Host = strings.ToLower(u.Host)
	switch {
	case u.Host == "" && u.Scheme != "file":
		return nil, errors.New("the URL has no host")
	case strings.ContainsFunc(u.Path, func(r rune) bool { return r < ' ' }):
		return nil, errors.New("the URL has a control character")
	case slices.Contains(strings.Split(u.Path, "/"), ".."):
		// It would pass for a repository that a project permits, or that credentials are meant for.
		return nil, errors.New(`the URL has ".." in its path`)
	}
	return u, nil
}

func startsWithPort(s string) bool {
	port, _, _ := strings.Cut(s, "/")
	return port != "" && strings.Trim(port, "0123456789") == ""
}

var defaultPorts = map[string]string{"https": "443", "oci": "443", "http": "80", "ssh": "22", "git": "9418"}

func hostPort(u *url.URL) string {
	if u.Port() != "" {
		return u.Host
	}
	return net.JoinHostPort(u.Hostname(), defaultPorts[u.Scheme])
}

// origin is what a credential is bound to.
func origin(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(hostPort(u)) }

func normalPath(u *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(strings.Trim(u.Path, "/")), ".git")
}

// NormalizeURL gives one spelling to the addresses of a repository: the host
// and path in lower case, without scheme, user, port or ".git". It is for
// matching webhooks and is too loose for deciding on trust.
func NormalizeURL(raw string) string {
	u, err := parseURL(raw)
	if err != nil {
		if u, err = parseURL("oci://" + strings.TrimSpace(raw)); err != nil {
			return strings.ToLower(strings.TrimSpace(raw))
		}
	}
	host, path := u.Hostname(), normalPath(u)
	switch host {
	case "ssh.github.com", "altssh.gitlab.com", "altssh.bitbucket.org":
		_, host, _ = strings.Cut(host, ".")
	case "ssh.dev.azure.com":
		host, path = "dev.azure.com", strings.TrimPrefix(path, "v3/")
	case "dev.azure.com":
		path = strings.Replace(path, "/_git/", "/", 1)
	}
	return strings.TrimSuffix(host+"/"+path, "/")
}

var userInfo = regexp.MustCompile(`^(\s*(?i:https?|oci)://)[^/]*@`)

// Display returns a URL without the password, token or query that it may hold.
func Display(raw string) string {
	raw, _, _ = strings.Cut(raw, "?")
	if u, err := url.Parse(raw); err == nil && u.Scheme == "ssh" {
		return u.Redacted()
	}
	return userInfo.ReplaceAllString(raw, "$1")
}

func isHex(s string) bool { return s != "" && strings.Trim(s, "0123456789abcdefABCDEF") == "" }

func isDigest(s string) bool {
	sum, ok := strings.CutPrefix(s, "sha256:")
	return ok && len(sum) == 64 && isHex(sum)
}
