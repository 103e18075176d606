package source

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/source/sourcetest"
)

func chartFiles(version string) files {
	return files{"Chart.yaml": "apiVersion: v2\nname: shop\ndescription: A shop\nversion: " + version + "\n", "values.yaml": "version: " + version}
}

func TestChartRepository(t *testing.T) {
	dir := t.TempDir()
	for _, version := range []string{"1.0.0", "1.10.0", "2.0.0-rc.1"} {
		sourcetest.PackChart(t, dir, chartFiles(version))
	}
	base, ca := sourcetest.HTTPS(t, sourcetest.Password("me", "pw", http.StripPrefix("/charts", http.FileServer(http.Dir(dir)))))
	f, url := newFixture(t), base+"/charts/"
	f.trust(TLSCertsConfigMap, "127.0.0.1", ca)
	f.fails(Ref{URL: url, Chart: "shop"}, "authentication required")
	credentials := secret("charts", typeRepository, "url", url, "type", "helm", "username", "me", "password", "pw")
	f.setSecrets(credentials)
	must(t, f.Check(t.Context(), credentials))
	for revision, want := range map[string]string{"1.0.0": "1.0.0", "v1.0.0": "1.0.0", "1.x": "1.10.0", "": "1.10.0", "*": "1.10.0", ">=2.0.0-0": "2.0.0-rc.1"} {
		snapshot := f.get(Ref{URL: url, Chart: "shop", Revision: revision})
		if wantFile(t, snapshot, "values.yaml", "version: "+want); snapshot.Revision() != want {
			t.Errorf("%q is %s", revision, snapshot.Revision())
		}
	}
	f.fails(Ref{URL: url, Chart: "shop", Revision: "3.x"}, "no version of the chart shop")
	f.fails(Ref{URL: url, Chart: "other"}, `no chart "other"`)

	ranged := Ref{URL: url, Chart: "shop", Revision: "1.x"}
	sourcetest.PackChart(t, dir, chartFiles("1.11.0"))
	must(t, f.Refresh(t.Context(), ranged))
	wantFile(t, f.get(ranged), "values.yaml", "version: 1.11.0")

	sourcetest.PackChart(t, dir, chartFiles("1.12.0"))
	must(t, os.Rename(filepath.Join(dir, "shop-1.0.0.tgz"), filepath.Join(dir, "shop-1.12.0.tgz")))
	wantError(t, f.Refresh(t.Context(), ranged), "the index says")
}

func TestPassCredentials(t *testing.T) {
	dir := t.TempDir()
	sourcetest.PackChart(t, dir, chartFiles("1.0.0"))
	guarded := sourcetest.Password("me", "pw", http.FileServer(http.Dir(dir)))
	index, archives := httptest.NewServer(guarded), httptest.NewServer(guarded)
	defer index.Close()
	defer archives.Close()
	sourcetest.Run(t, dir, "helm", "repo", "index", ".", "--url", archives.URL)
	f := newFixture(t)
	f.setSecrets(secret("charts", typeRepository, "url", index.URL, "type", "helm", "username", "me", "password", "pw"))
	f.fails(Ref{URL: index.URL, Chart: "shop"}, "401")
	f.get(Ref{URL: index.URL, Chart: "shop", PassCredentials: true})
}

func TestLargeIndexes(t *testing.T) {
	entries := map[string][]map[string]any{}
	var want []chartVersion
	for _, name := range []string{"a", "shop", "shop-2", "z"} {
		for i := range 1000 {
			v := chartVersion{Version: fmt.Sprintf("1.%d.0", i), URLs: []string{name + ".tgz"}, Digest: "ab", Created: "2024-01-02T03:04:05Z", Description: "two\n- lines"}
			entries[name] = append(entries[name], map[string]any{
				"version": v.Version, "urls": v.URLs, "digest": v.Digest, "created": v.Created, "description": v.Description,
				"annotations": map[string]string{"changes": "# list\n- version: 9\n\nshop:\n"}, "dependencies": []map[string]string{{"version": "9"}},
			})
			if name == "shop" {
				want = append(want, v)
			}
		}
	}
	asJSON, err := json.Marshal(map[string]any{"apiVersion": "v1", "entries": entries, "generated": "now"})
	must(t, err)
	asYAML, err := yaml.JSONToYAML(asJSON)
	must(t, err)
	for name, index := range map[string][]byte{"json": asJSON, "yaml": asYAML, "crlf": append([]byte("\ufeff"), bytes.ReplaceAll(asYAML, []byte("\n"), []byte("\r\n"))...)} {
		wanted := map[string][]chartVersion{"shop": nil, "absent": nil}
		must(t, readIndex(bytes.NewReader(index), wanted))
		if len(index) < indexPiece || len(wanted) != 2 || !reflect.DeepEqual(wanted["shop"], want) {
			t.Errorf("%s of %d bytes: read %d versions", name, len(index), len(wanted["shop"]))
		}
	}
	for _, page := range []string{"<html>Sign in</html>", strings.Repeat("<p>Sign in</p>\n", 1<<16), ""} {
		wantError(t, readIndex(strings.NewReader(page), nil), "not the index")
	}
}

func TestRegistry(t *testing.T) {
	host, dir := sourcetest.Registry(t, "me", "pw"), t.TempDir()
	login := []string{"--plain-http", "--username", "me", "--password", "pw"}
	for _, version := range []string{"1.0.0", "1.1.0+build.5"} {
		sourcetest.PackChart(t, dir, chartFiles(version))
		sourcetest.Run(t, dir, "helm", append([]string{"push", "shop-" + version + ".tgz", "oci://" + host + "/charts"}, login...)...)
	}
	push := func(reference string, content files, members ...string) {
		sourcetest.Run(t, content.Write(t, t.TempDir()), "oras", append(append([]string{"push", host + "/" + reference}, members...), login...)...)
	}
	push("manifests:1.0.0,latest", files{"deploy/a.yaml": "1"}, ".")
	push("files:one", files{"a.yaml": "a", "b/c.yaml": "c"}, "a.yaml", "b/c.yaml")

	f := newFixture(t)
	f.fails(Ref{URL: host + "/charts", Chart: "shop", Revision: "1.0.0"}, "authentication required")
	wantError(t, f.Check(t.Context(), secret("r", typeRepository, "url", "oci://"+host, "type", "oci", "username", "me", "password", "no")), "authentication failed")
	credentials := secret("registry", typeRepository, "url", host, "type", "helm", "enableOCI", "true", "username", "me", "password", "pw")
	must(t, f.Check(t.Context(), credentials))
	f.setSecrets(credentials)

	for revision, want := range map[string]string{"1.0.0": "1.0.0", "1.x": "1.1.0+build.5", "1.1.0+build.5": "1.1.0+build.5", "": "1.1.0+build.5"} {
		snapshot := f.get(Ref{URL: host + "/charts", Chart: "shop", Revision: revision})
		if wantFile(t, snapshot, "values.yaml", "version: "+want); snapshot.Revision() != want {
			t.Errorf("%q is %s", revision, snapshot.Revision())
		}
	}
	wantFile(t, f.get(Ref{URL: "oci://" + host + "/charts/shop", Revision: "1.0.0"}), "values.yaml", "version: 1.0.0")
	wantFile(t, f.get(Ref{URL: "oci://" + host + "/files", Revision: "one"}), "b/c.yaml", "c")
	f.fails(Ref{URL: host + "/charts", Chart: "shop", Revision: "9.9.9"}, "has no charts/shop")
	f.fails(Ref{URL: host, Chart: "manifests", Revision: "1.0.0"}, "not a Helm chart")

	latest, ranged := Ref{URL: "oci://" + host + "/manifests"}, Ref{URL: "oci://" + host + "/manifests", Revision: "1.*"}
	old := f.get(latest).Revision()
	push("manifests:1.1.0,latest", files{"deploy/a.yaml": "2"}, ".")
	must(t, f.Refresh(t.Context(), latest, ranged))
	wantFile(t, f.get(latest), "deploy/a.yaml", "2")
	wantFile(t, f.get(ranged), "deploy/a.yaml", "2")
	fresh := newFixture(t)
	fresh.setSecrets(credentials)
	wantFile(t, fresh.get(Ref{URL: latest.URL, Revision: old}), "deploy/a.yaml", "1")

	// An index may point into a registry.
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "entries: {shop: [{version: 1.0.0, urls: ['oci://%s/charts/shop:1.0.0']}]}", host)
	}))
	defer index.Close()
	f.setSecrets(secret("index", typeRepository, "url", index.URL, "type", "helm", "username", "me", "password", "pw"))
	f.fails(Ref{URL: index.URL, Chart: "shop"}, "authentication required")
	wantFile(t, f.get(Ref{URL: index.URL, Chart: "shop", PassCredentials: true}), "values.yaml", "version: 1.0.0")
}

func TestRemoteFile(t *testing.T) {
	var version, downloads atomic.Int64
	base, ca := sourcetest.HTTPS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tag := fmt.Sprint(version.Load())
		if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		downloads.Add(1)
		fmt.Fprint(w, tag)
	}))
	f, ref := newFixture(t), Ref{URL: base + "/values.yaml", File: true}
	f.trust(TLSCertsConfigMap, "127.0.0.1", ca)
	f.Follow("app", []Ref{ref}, nil)
	for _, want := range []int64{0, 0, 1} {
		version.Store(want)
		must(t, f.Refresh(t.Context(), ref))
		wantFile(t, f.get(ref), FileName, fmt.Sprint(want))
	}
	if downloads.Load() != 2 {
		t.Errorf("%d downloads of two versions", downloads.Load())
	}
}
