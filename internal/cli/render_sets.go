package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/appset/generate"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/worker"
)

var remoteURL = regexp.MustCompile(`(?m)^\s*url\s*=\s*(\S+)`)

// expandSets generates the Applications of the ApplicationSets among objects.
// With --generate they take each set's place, and otherwise summary lists them as YAML comments.
func (f *renderFlags) expandSets(ctx context.Context, path string, objects []render.Object) (expanded []render.Object, summary string, err error) {
	pool := worker.NewPool(worker.Options{Size: 1})
	defer pool.Close()
	if path, err = filepath.Abs(path); err != nil {
		return nil, "", err
	}
	var roots []*os.Root
	defer func() {
		for _, root := range roots {
			_ = root.Close()
		}
	}()
	remote, tree := source.New(source.Options{Offline: !f.fetch}), cmp.Or(f.root, render.WorkTree(path))
	generator := generate.Generator{Pool: pool, Secrets: func() []*corev1.Secret { return secretsAmong(objects) }, Open: func(ctx context.Context, ref source.Ref) (fs.FS, error) {
		if f.root == "" && (tree == "" || !hasRemote(tree, ref.URL)) {
			snapshot, err := remote.Snapshot(ctx, ref)
			if errors.Is(err, source.ErrOffline) {
				err = fmt.Errorf("%w; allow that with --fetch, or name its folder with --root", err)
			}
			return snapshot, err
		}
		root, err := os.OpenRoot(tree)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
		return source.Folder(root), nil
	}}
	for _, object := range objects {
		set := setOf(object.JSON)
		if set == nil || !f.generate {
			expanded = append(expanded, object)
		}
		if set == nil {
			continue
		}
		apps, _, err := generator.Applications(ctx, set)
		switch {
		case err != nil && f.generate:
			return nil, "", fmt.Errorf("applicationset %s: %w", set.Name, err)
		case err != nil:
			summary += fmt.Sprintf("# ApplicationSet %s could not be generated here: %s\n", oneLine(set.Name), oneLine(err.Error()))
		case !f.generate:
			summary += fmt.Sprintf("# ApplicationSet %s generates %d Applications, which --generate prints:\n", oneLine(set.Name), len(apps))
		}
		for _, app := range apps {
			if to := app.Spec.Destination; !f.generate {
				sources := strings.Join(mapped(app.Spec.AllSources(), describeSource), ", ")
				summary += "#   " + oneLine(fmt.Sprintf("%s: %s to %s %s", app.Name, sources, cmp.Or(to.Name, to.Server), to.Namespace)) + "\n"
				continue
			}
			data, err := json.Marshal(app)
			if err != nil {
				return nil, "", err
			}
			expanded = append(expanded, render.Object{JSON: data, File: object.File})
		}
	}
	return expanded, summary, nil
}

// hasRemote reports whether a working tree is a clone of the repository at url.
func hasRemote(tree, url string) bool {
	config, _ := os.ReadFile(filepath.Join(tree, ".git", "config")) // With none, it has no remotes.
	return slices.ContainsFunc(remoteURL.FindAllSubmatch(config, -1), func(found [][]byte) bool {
		return source.NormalizeURL(string(found[1])) == source.NormalizeURL(url)
	})
}

func secretsAmong(objects []render.Object) (secrets []*corev1.Secret) {
	for _, object := range objects {
		secret := &corev1.Secret{Data: map[string][]byte{}}
		if json.Unmarshal(object.JSON, secret) == nil && secret.Kind == "Secret" && secret.Data != nil {
			for key, text := range secret.StringData {
				secret.Data[key] = []byte(text)
			}
			secrets = append(secrets, secret)
		}
	}
	return secrets
}
