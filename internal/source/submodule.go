package source

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/config"
)

// enter returns the root of the submodule that link stands for. Submodules are
// fetched only when entered, so one that no Application reads costs nothing.
func (s *Snapshot) enter(link place) (place, error) {
	url, err := link.in.submoduleURL(link.inner)
	switch {
	case err != nil:
		return place{}, fmt.Errorf("submodule %s: %w", link.path, err)
	case s.opener == nil:
		return place{}, fmt.Errorf("%s is a submodule", link.path)
	case strings.Count(link.path, "/") >= MaxDepth:
		return place{}, fmt.Errorf("submodules are nested deeper than the limit of %d folders", MaxDepth)
	}
	sub, err := s.opener(url, link.id.String())
	if err != nil {
		return place{}, fmt.Errorf("submodule %s: %w", link.path, err)
	}
	return place{entry{name: link.name, id: sub.root, mode: filemode.Dir}, sub, link.path, "."}, nil
}

func (s *Snapshot) submoduleURL(dir string) (string, error) {
	file, err := place{entry{name: ".", id: s.root, mode: filemode.Dir}, s, ".", "."}.child(".gitmodules")
	if err != nil || file.mode != filemode.Regular || s.content.sizeOf(file.entry, file.inner) > 1<<20 {
		return "", errors.New("the repository has no usable .gitmodules")
	}
	data, err := s.content.read(file.entry, file.inner)
	if err != nil {
		return "", err
	}
	modules := config.New()
	if err := config.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).Decode(modules); err != nil {
		return "", fmt.Errorf(".gitmodules: %w", err)
	}
	for _, module := range modules.Section("submodule").Subsections {
		if path.Clean(module.Option("path")) == dir {
			return relativeURL(s.url, module.Option("url")), nil
		}
	}
	return "", errors.New(".gitmodules does not list it")
}

// relativeURL resolves "../other.git" as Git does, by taking parts off the end of base.
func relativeURL(base, ref string) string {
	if !strings.HasPrefix(ref, "./") && !strings.HasPrefix(ref, "../") {
		return ref
	}
	base = strings.TrimRight(base, "/") + "/"
	for {
		if rest, ok := strings.CutPrefix(ref, "./"); ok {
			ref = rest
			continue
		}
		rest, up := strings.CutPrefix(ref, "../")
		parent := base[:strings.LastIndexAny(base[:len(base)-1], "/:")+1]
		if !up || parent == "" || strings.HasSuffix(parent, "//") || strings.HasSuffix(base, ":") {
			return base + ref // Any ".." that is left makes the URL invalid.
		}
		base, ref = parent, rest
	}
}
