package console

import (
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"sync"
)

//go:embed assets templates
var files embed.FS

// assetVersions holds a digest of each asset. It goes in the address, so that browsers can keep the file for ever.
var assetVersions = sync.OnceValue(func() map[string]string {
	versions := map[string]string{}
	entries, _ := fs.ReadDir(files, "assets")
	for _, entry := range entries {
		content, _ := files.ReadFile("assets/" + entry.Name())
		versions[entry.Name()] = digest(content)
	}
	return versions
})

func serveAsset(v *visit) error {
	name := v.r.PathValue("name")
	version, found := assetVersions()[name]
	if !found {
		http.NotFound(v.w, v.r)
		return nil
	}
	if v.query.Get("v") == version {
		v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(v.w, v.r, files, "assets/"+name)
	return nil
}

// templates are parsed when the first page is asked for, so that a server with no visitors does not hold them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"asset": func(name string) string { return "/assets/" + name + "?v=" + assetVersions()[name] },
		"state": stateOf, "short": shortRevision, "image": withoutDigest, "plural": plural, "web": isWebAddress, "sentence": sentence,
		"phrases": phrases, "distinct": distinct,
	}).ParseFS(files, "templates/*.html"))
})
