package generate

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// maxRead bounds the files that one generator reads.
const maxRead = 16 << 20

// match is a folder, or a file with its content.
type match struct {
	Path    string
	Content []byte
}

// search finds a Git generator's folders, or else its files, in the order of their paths.
func search(files fs.FS, git *v1alpha1.GitGenerator) (found []match, err error) {
	folders, patterns := len(git.Directories) > 0, git.Files
	if folders {
		patterns = git.Directories
	}
	matchers := make([]func(string) bool, len(patterns))
	for i, pattern := range patterns {
		if matchers[i], err = matcher(pattern.Path, folders); err != nil {
			return nil, fmt.Errorf("the pattern %q: %w", pattern.Path, err)
		}
	}
	size := 0
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() && (entry.Name() == ".git" || folders && strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		included := false
		for i, matches := range matchers {
			if entry.IsDir() == folders && matches(name) {
				if included = !patterns[i].Exclude; !included {
					return nil
				}
			}
		}
		if !included {
			return nil
		}
		m := match{Path: name}
		if !folders {
			if m.Content, err = fs.ReadFile(files, name); err != nil {
				return err
			}
			if size += len(m.Content); size > maxRead {
				return fmt.Errorf("the matching files hold more than %d MiB", maxRead>>20)
			}
		}
		found = append(found, m)
		return nil
	})
	return found, err
}

var pathspec = strings.NewReplacer(`\*`, `.*`, `\?`, `.`, `\[!`, `[^`, `\[\^`, `[^`, `\[`, `[`, `\]`, `]`)

// matcher follows Argo CD: for a folder a star stays within one name, and for a file it is Git's, which crosses slashes.
func matcher(pattern string, folders bool) (func(string) bool, error) {
	if folders {
		_, err := path.Match(pattern, "")
		return func(name string) bool { matches, _ := path.Match(pattern, name); return matches }, err
	}
	pattern = path.Clean(pattern)
	expression, err := regexp.Compile("^" + pathspec.Replace(regexp.QuoteMeta(pattern)) + "$")
	return func(name string) bool { return expression.MatchString(name) || strings.HasPrefix(name, pattern+"/") }, err
}
