package render

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
)

// Root returns the smallest folder that holds dir together with the bases,
// files and charts that it reaches by "..", and dir's path within it. It is for a
// command that renders or uploads a local overlay. It never goes above the
// Git working tree that dir is in, so a checkout cannot reach the files around it.
func Root(dir string) (root, path string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", "", err
	}
	ceiling := WorkTree(dir)
	root = dir
	seen := map[string]bool{}
	var visit func(folder string)
	visit = func(folder string) {
		seen[folder] = true
		for _, reference := range references(folder) {
			target := filepath.Join(folder, reference)
			stat, err := os.Stat(target)
			// Outside a working tree only a base or a chart widens the root, never a stray file.
			if err != nil || ceiling != "" && !contains(ceiling, target) || ceiling == "" && !isProject(target) {
				continue
			}
			for !contains(root, target) {
				root = filepath.Dir(root)
			}
			if stat.IsDir() && !seen[target] && len(seen) < maxQuestions {
				visit(target)
			}
		}
	}
	visit(dir)
	path, err = filepath.Rel(root, dir)
	return root, filepath.ToSlash(path), err
}

// WorkTree returns the top of the Git working tree that holds the absolute path dir, or "".
func WorkTree(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func contains(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

func projectFiles() []string { return append(konfig.RecognizedKustomizationFileNames(), "Chart.yaml") }

func isProject(dir string) bool {
	return slices.ContainsFunc(projectFiles(), func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

// references returns every string in a folder's kustomization or Chart.yaml that could be a relative path.
// A file that does not parse has none, and rendering reports it.
func references(folder string) []string {
	var found []string
	var gather func(value any)
	gather = func(value any) {
		switch v := value.(type) {
		case map[string]any:
			for _, item := range v {
				gather(item)
			}
		case []any:
			for _, item := range v {
				gather(item)
			}
		case string:
			v = strings.TrimPrefix(v[strings.LastIndex(v, "=")+1:], "file://")
			if v != "" && !filepath.IsAbs(v) {
				found = append(found, v)
			}
		}
	}
	for _, name := range projectFiles() {
		if data, err := os.ReadFile(filepath.Join(folder, name)); err == nil {
			documents, _ := readDocuments(name, decodeText(data), false)
			for _, d := range documents {
				gather(d.value)
			}
		}
	}
	return found
}
