package source

import (
	"context"
	"fmt"
	"net/url"
)

// remote is one kind of repository. Only pinned may be called during a call of
// resolve; fetch may be called from several goroutines at once.
type remote interface {
	// pinned returns the revision that ref stands for without asking the host, or "".
	pinned(ref Ref) string
	// resolve answers for each ref. Its own error means that the whole repository is failing.
	resolve(ctx context.Context, refs []Ref) ([]resolution, error)
	fetch(ctx context.Context, ref Ref, want resolution) (*Snapshot, error)
}

// resolution is what a Ref points at now.
type resolution struct {
	revision string
	// fixed means that it is not expected to move, and is not polled.
	fixed bool
	// A chart index also gives these.
	digest, location string
	commit           Commit
	err              error
}

// brokenRemote is a repository whose URL or Secret cannot be used.
type brokenRemote struct{ err error }

func (brokenRemote) pinned(Ref) string                                           { return "" }
func (b brokenRemote) resolve(context.Context, []Ref) ([]resolution, error)      { return nil, b.err }
func (b brokenRemote) fetch(context.Context, Ref, resolution) (*Snapshot, error) { return nil, b.err }

func (o Options) newRemote(p protocol, u *url.URL, raw string, a access) remote {
	if err := a.supported(); err != nil {
		return brokenRemote{err}
	}
	if o.Offline && u.Scheme != "file" {
		return brokenRemote{ErrOffline}
	}
	switch p {
	case protocolUpload:
		return uploadRemote{o.Uploads, o.CacheDir}
	case protocolFile:
		return &fileRemote{url: u, web: newWeb(u, a), cacheDir: o.CacheDir}
	case protocolIndex:
		return &indexRemote{url: u, web: newWeb(u, a), cacheDir: o.CacheDir}
	case protocolOCI:
		return newOCIRemote(u, a, o.CacheDir)
	}
	g := &gitRemote{url: raw, cacheDir: o.CacheDir, lfs: a.flag("enableLfs")}
	switch u.Scheme {
	case "file":
		if u.Host != "" && u.Host != "localhost" {
			return brokenRemote{fmt.Errorf("write a path as file:///%s%s, with three slashes", u.Host, u.Path)}
		}
		g.host = localGit{u.Path, o.FileRoots}
	case "git":
		g.host = &uploadPack{connect: connectDaemon(u, a), cacheDir: o.CacheDir}
	case "ssh":
		g.host = &uploadPack{connect: (&sshHost{url: u, access: a, cacheDir: o.CacheDir}).connect, cacheDir: o.CacheDir}
	default:
		g.host = &uploadPack{connect: (&smartHTTP{web: newWeb(u, a), home: u}).connect, cacheDir: o.CacheDir, stateless: true}
	}
	return g
}
