package source

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"slipway.dev/slipway/internal/source/sourcetest"
)

// oldHost speaks only protocol version 0, and like Azure DevOps refuses a client without multi_ack.
func oldHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Git-Protocol")
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost && !bytes.Contains(body, []byte("multi_ack")) {
			http.Error(w, "clients must support multi-ack", http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// transports each serve root, and return its URL.
var transports = map[string]func(t *testing.T, f *fixture, root string) string{
	"git":  func(t *testing.T, _ *fixture, root string) string { return sourcetest.Daemon(t, root).URL },
	"file": func(_ *testing.T, _ *fixture, root string) string { return "file://" + root },
	"https": func(t *testing.T, f *fixture, root string) string {
		url, ca := sourcetest.HTTPS(t, sourcetest.Password("me", "pw", sourcetest.HTTPBackend(t, root)))
		f.trust(TLSCertsConfigMap, "127.0.0.1", ca)
		f.setSecrets(secret("creds", typeTemplate, "url", url, "username", "me", "password", "pw\n"))
		return url
	},
	"http v0": func(t *testing.T, _ *fixture, root string) string {
		server := httptest.NewServer(oldHost(sourcetest.HTTPBackend(t, root)))
		t.Cleanup(server.Close)
		return server.URL
	},
	"ssh":    func(t *testing.T, f *fixture, root string) string { return serveSSH(t, f, root, true) },
	"ssh v0": func(t *testing.T, f *fixture, root string) string { return serveSSH(t, f, root, false) },
}

func serveSSH(t *testing.T, f *fixture, root string, v2 bool) string {
	server, key, hosts := sourcetest.SSH(t, root, v2)
	f.trust(KnownHostConfigMap, knownHostsKey, "# the test's host\n"+hosts)
	f.setSecrets(secret("key", typeTemplate, "url", server.URL, "sshPrivateKey", key))
	return server.URL
}

func eachTransport(t *testing.T, test func(t *testing.T, f *fixture, repo *sourcetest.Repo, url string)) {
	for name, serve := range transports {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			f := newFixture(t, root)
			test(t, f, sourcetest.NewRepo(t, root, "shop"), serve(t, f, root)+"/shop")
		})
	}
}

func TestGitRevisions(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, repo *sourcetest.Repo, url string) {
		f.fails(Ref{URL: url, Revision: "empty"}, "no commits")
		f.fails(Ref{URL: url + "-absent"}, "shop-absent")
		commits := map[string]string{}
		for _, name := range []string{"old", "1.0", "1.2", "2.0rc", "prefixed", "pull", "head"} {
			commits[name] = repo.Commit(files{"which": name})
		}
		repo.Git("tag", "v1.0.0", commits["1.0"])
		repo.Git("tag", "-am", "annotated", "v1.2.0", commits["1.2"])
		repo.Git("tag", "v2.0.0-rc.1", commits["2.0rc"])
		repo.Git("tag", "shop/1.5.0", commits["prefixed"])
		repo.Git("branch", "release/1.x", commits["1.0"])
		repo.Git("branch", "3.x", commits["prefixed"])
		repo.Git("update-ref", "refs/pull/7/head", commits["pull"])

		for _, c := range []struct{ revision, prefix, want string }{
			{"v1.2.0", "", "1.2"}, {"", "", "head"}, {"HEAD", "", "head"}, {"main", "", "head"}, {"refs/heads/main", "", "head"},
			{"v1.0.0", "", "1.0"}, {"release/1.x", "", "1.0"}, {"refs/pull/7/head", "", "pull"}, {"pull/7/head", "", "pull"},
			{commits["old"], "", "old"}, {commits["old"][:8], "", "old"}, {strings.ToUpper(commits["pull"][:7]), "", "pull"},
			{"1.*", "", "1.2"}, {">=1.0.0", "", "1.2"}, {">=2.0.0-0", "", "2.0rc"}, {"~1.0", "", "1.0"}, {"3.x", "", "prefixed"},
			{"1.*", "shop/", "prefixed"}, {"1.5.0", "shop/", "prefixed"},
		} {
			snapshot := f.get(Ref{URL: url, Revision: c.revision, TagPrefix: c.prefix})
			if snapshot.Revision() != commits[c.want] {
				t.Errorf("%s%s is %s, want the commit %q", c.prefix, c.revision, snapshot.Revision(), c.want)
			}
			wantFile(t, snapshot, "which", c.want)
		}
		f.fails(Ref{URL: url, Revision: "master"}, `no branch, tag or commit "master"`, "main")
		f.fails(Ref{URL: url, Revision: "9.*"}, "no tag matches")
		f.fails(Ref{URL: url, Revision: "abcdef012"}, "no branch, tag or commit")
		f.fails(Ref{URL: url, Revision: strings.Repeat("ab", 20)}, "does not have it")
		if _, err := f.Snapshot(t.Context(), Ref{URL: url, Revision: strings.Repeat("ab", 20)}); !errors.Is(err, ErrNoCommit) {
			t.Errorf("got %v, want ErrNoCommit", err)
		}
		wantFile(t, f.get(Ref{URL: url, Revision: "heads/main"}), "which", "head")

		commit, err := f.Metadata(t.Context(), Ref{URL: url, Revision: commits["1.2"]})
		must(t, err)
		if commit.Author != "Test <test@example.com>" || commit.Message != "Change the files" || commit.Date.Year() < 2020 || !slices.Equal(commit.Tags, []string{"v1.2.0"}) {
			t.Errorf("metadata: %+v", commit)
		}
	})
}

func TestGitFetchesOnlyWhatChanged(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, repo *sourcetest.Repo, url string) {
		var large strings.Builder
		for large.Len() < 2<<20 {
			large.WriteString(rand.Text() + "\n")
		}
		ref := Ref{URL: url, Revision: "main"}
		repo.Commit(files{"large": large.String(), "similar": large.String()[100:], "a/b": "1"})
		first := f.get(ref)
		wantFile(t, first, "similar", large.String()[100:])
		store := first.content.(*objects)
		before := store.size

		repo.Commit(files{"a/b": "2"})
		repo.Commit(files{"a/b": "3"})
		must(t, f.Refresh(t.Context(), ref))
		wantFile(t, f.get(ref), "a/b", "3")
		if f.get(ref).content != first.content || store.size-before > 10<<10 {
			t.Errorf("a change of one byte fetched %d", store.size-before)
		}
		wantFile(t, first, "a/b", "1")

		// A change within a file comes as a delta on what is here, also after history is rewritten.
		repo.Git("checkout", "-q", "--orphan", "new")
		repo.Commit(files{"large": large.String() + "more\n"})
		repo.Git("branch", "-M", "main")
		repo.Git("reflog", "expire", "--expire=now", "--all")
		repo.Git("gc", "-q", "--prune=now")
		must(t, f.Refresh(t.Context(), ref))
		wantFile(t, f.get(ref), "large", large.String()+"more\n")
		repo.Commit(files{"large": "less\n" + large.String()[1000:]})
		must(t, f.Refresh(t.Context(), ref))
		wantFile(t, f.get(ref), "large", "less\n"+large.String()[1000:])
	})
}

func TestSnapshotIsAFileSystem(t *testing.T) {
	root := t.TempDir()
	repo := sourcetest.NewRepo(t, root, "shop")
	repo.Commit(files{"a/b/c.yaml": "c", "a.b": "", "a-b/ü x": "u", "link": sourcetest.Link + "a/b/c.yaml"})
	f := newFixture(t, root)
	must(t, fstest.TestFS(f.get(Ref{URL: repo.Dir}), "a/b/c.yaml", "a.b", "a-b/ü x", "link"))
}

func TestLinksStayInside(t *testing.T) {
	root := t.TempDir()
	files{"outside": "private"}.Write(t, root)
	repo := sourcetest.NewRepo(t, root, "shop")
	link := sourcetest.Link
	repo.Commit(files{
		"base/file": "inside", "app/up": link + "../base", "app/chain": link + "up/../base/./file",
		"absolute": link + filepath.Join(root, "outside"), "relative": link + "../outside", "app/top": link + "..", "loop": link + "loop",
	})
	dir, err := os.OpenRoot(repo.Dir)
	must(t, err)
	archive, err := Pack(repo.Dir)
	must(t, err)
	unpacked, err := unpack("", bytes.NewReader(archive), false)
	must(t, err)
	for _, snapshot := range []*Snapshot{newFixture(t, root).get(Ref{URL: repo.Dir}), Folder(dir), unpacked} {
		wantFile(t, snapshot, "app/up/file", "inside")
		wantFile(t, snapshot, "app/chain", "inside")
		for _, name := range []string{"absolute", "relative", "../outside", "app/top/relative"} {
			if _, err := snapshot.ReadFile(name); !errors.Is(err, ErrOutside) {
				t.Errorf("%s: %v", name, err)
			}
		}
		_, err = snapshot.ReadFile("loop")
		wantError(t, err, "too many levels")
		if _, err := snapshot.Stat(".git"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf(".git: %v", err)
		}
	}
}

func TestPathsOnlyBeneathRoots(t *testing.T) {
	top := t.TempDir()
	files{"allowed/link": sourcetest.Link + "../allowed-not/shop", "allowed/dressed/.git": sourcetest.Link + "../../allowed-not/shop/.git", "allowed-not/x": ""}.Write(t, top)
	sourcetest.NewRepo(t, top+"/allowed-not", "shop").Commit(files{"a": "1"})
	f := newFixture(t, top+"/allowed")
	for _, path := range []string{"/allowed-not/shop", "/allowed-not/absent", "/allowed/link", "/allowed/dressed"} {
		f.fails(Ref{URL: "file://" + top + path}, "not beneath a folder")
	}
	f.fails(Ref{URL: top + "/allowed/../allowed-not/shop"}, `".."`)
	newFixture(t).fails(Ref{URL: top + "/allowed-not/shop"}, "not beneath a folder")
}

func TestCacheIsDisposable(t *testing.T) {
	root := t.TempDir()
	repo, f := sourcetest.NewRepo(t, root, "shop"), newFixture(t)
	ref := Ref{URL: sourcetest.Daemon(t, root).URL + "/shop"}
	repo.Commit(files{"a": "content one"})
	snapshot := f.get(ref)
	if left, _ := os.ReadDir(f.options.CacheDir); len(left) > 0 {
		t.Errorf("the cache has names: %v", left)
	}
	must(t, os.RemoveAll(f.options.CacheDir))
	must(t, os.WriteFile(f.options.CacheDir, []byte("not a folder"), 0o600))
	wantFile(t, snapshot, "a", "content one")

	store := snapshot.content.(*objects)
	_, err := store.file.WriteAt(make([]byte, store.size), 0)
	must(t, err)
	if _, err := snapshot.ReadFile("a"); !errors.Is(err, ErrDamaged) {
		t.Fatalf("reading a damaged file: %v", err)
	}
	wantFile(t, f.get(ref), "a", "content one")
}

func TestRepositoryLimits(t *testing.T) {
	root := t.TempDir()
	repo, f := sourcetest.NewRepo(t, root, "shop"), newFixture(t)
	url := sourcetest.Daemon(t, root).URL + "/shop"
	repo.Commit(files{"large": strings.Repeat("x", MaxFileSize+1), "small": "fine"})
	snapshot := f.get(Ref{URL: url})
	wantFile(t, snapshot, "small", "fine")
	_, err := snapshot.ReadFile("large")
	wantError(t, err, "large", "limit of 32 MiB")

	// Each tree holds the one before it twice, so a few objects stand for a million files.
	repo.Commit(files{"large": sourcetest.Gone})
	tree := repo.Git("rev-parse", "HEAD^{tree}")
	for range 20 {
		listing := fmt.Sprintf("040000 tree %[1]s\ta\n040000 tree %[1]s\tb\n", tree)
		tree = strings.TrimSpace(sourcetest.Run(t, repo.Dir, "sh", "-c", `printf %s "$0" | git mktree`, listing))
	}
	repo.Git("branch", "wide", repo.Git("commit-tree", "-m", "wide", tree))
	f.fails(Ref{URL: url, Revision: "wide"}, "more files than the limit")

	deep := repo.Commit(files{strings.Repeat("d/", MaxDepth+1) + "f": ""})
	f.fails(Ref{URL: url, Revision: deep}, "nested deeper than the limit")
}
