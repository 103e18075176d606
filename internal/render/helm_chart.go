package render

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/ignore"
)

var errSubcharts = fmt.Errorf("charts are nested deeper than the limit of %d", maxSubcharts)

// loadChart reads a chart and fetches the dependencies that are not in its charts folder.
func (b *build) loadChart(m mount, dir string, passCredentials bool, depth int) (*chart.Chart, error) {
	chartFile := m.name(path.Join(dir, "Chart.yaml"))
	if depth > maxSubcharts {
		return nil, &fileError{file: chartFile, err: errSubcharts}
	}
	definition, err := m.read(path.Join(dir, "Chart.yaml"))
	if err != nil {
		return nil, err
	}
	r := chartReader{build: b, mount: m, dir: dir, rules: ignore.Empty()}
	if err := r.read(); err != nil {
		return nil, err
	}
	c, err := r.assemble(definition)
	if err != nil {
		return nil, err
	}

	vendored := slices.Clone(c.Dependencies())
	for _, want := range c.Metadata.Dependencies {
		if slices.ContainsFunc(vendored, func(have *chart.Chart) bool { return have.Name() == want.Name }) {
			continue
		}
		sub, err := b.dependency(m, dir, want, lockedVersion(c, want), passCredentials, depth)
		if err == nil && sub.Name() != want.Name {
			err = fmt.Errorf("the chart there is named %s", sub.Name())
		} else if err == nil && want.Version != "" && !chartutil.IsCompatibleRange(want.Version, sub.Metadata.Version) {
			err = fmt.Errorf("its version %s is not %s", sub.Metadata.Version, want.Version)
		}
		if errors.Is(err, errSubcharts) {
			return nil, err
		} else if err != nil {
			return nil, errorAt(chartFile, lineOf(definition, "name: "+want.Name+"\n"), "the dependency %s: %w", want.Name, err)
		}
		if !slices.ContainsFunc(c.Dependencies(), func(have *chart.Chart) bool {
			return have.Name() == sub.Name() && have.Metadata.Version == sub.Metadata.Version
		}) {
			c.AddDependency(sub)
			// Raw then holds the whole chart, as if the dependency had been vendored.
			for _, f := range sub.Raw {
				c.Raw = append(c.Raw, &common.File{Name: path.Join("charts", sub.Name()+"-"+sub.Metadata.Version, f.Name), Data: f.Data})
			}
		}
	}
	return c, nil
}

// assemble makes a chart of the files found. definition is its Chart.yaml.
func (r *chartReader) assemble(definition []byte) (*chart.Chart, error) {
	m, dir := r.mount, r.dir
	chartFile := m.name(path.Join(dir, "Chart.yaml"))
	// LoadFiles renames the files of subcharts, and its errors do not give whole paths.
	originals := make([]archive.BufferedFile, len(r.found))
	for i, f := range r.found {
		originals[i] = *f
	}
	c, err := loader.LoadFiles(r.found)
	if err != nil {
		for _, f := range originals {
			if isChartData(f.Name) {
				if err := checkMap(m.name(path.Join(dir, f.Name)), f.Data); err != nil {
					return nil, err
				}
			}
		}
		return nil, &fileError{file: chartFile, err: err}
	}
	if v := c.Metadata.APIVersion; v != chart.APIVersionV1 && v != chart.APIVersionV2 {
		return nil, errorAt(chartFile, lineOf(definition, "apiVersion"), "the chart API version %q is not supported", v)
	}
	return c, nil
}

// lockedVersion is the version in Chart.lock, unless Chart.yaml has moved on from it.
func lockedVersion(c *chart.Chart, want *chart.Dependency) string {
	if c.Lock != nil {
		for _, locked := range c.Lock.Dependencies {
			if locked != nil && locked.Name == want.Name && (want.Version == "" || chartutil.IsCompatibleRange(want.Version, locked.Version)) {
				return locked.Version
			}
		}
	}
	return want.Version
}

func (b *build) dependency(m mount, dir string, want *chart.Dependency, version string, passCredentials bool, depth int) (*chart.Chart, error) {
	url := want.Repository
	if local, ok := strings.CutPrefix(url, "file://"); ok {
		if path.IsAbs(local) {
			return nil, fmt.Errorf("%s leads outside the source", url)
		}
		return b.loadChart(m, path.Join(dir, local), passCredentials, depth+1)
	}
	if url == "" {
		return nil, errors.New("it has no repository, and is not in the charts folder")
	}
	if strings.HasPrefix(url, "@") || strings.HasPrefix(url, "alias:") {
		named, err := b.server.ask(askAlias, 0, strings.TrimPrefix(strings.TrimPrefix(url, "@"), "alias:"))
		if err != nil {
			return nil, err
		}
		url = string(named)
	}
	packaged, err := b.server.open(remote{URL: url, Chart: want.Name, Revision: version, PassCredentials: passCredentials})
	if err != nil {
		return nil, err
	}
	return b.loadChart(packaged, ".", passCredentials, depth+1)
}

// chartReader gathers the files of a chart's folder.
type chartReader struct {
	*build
	mount mount
	dir   string
	rules *ignore.Rules
	found []*archive.BufferedFile
}

func (r *chartReader) read() error {
	entries, err := r.mount.list(r.dir)
	if err != nil {
		return err
	}
	// A packaged chart was filtered when it was packed, and its rules may name its own subcharts' archives.
	if !r.mount.packaged && slices.ContainsFunc(entries, func(e dirEntry) bool { return e.name == ignore.HelmIgnore }) {
		file := path.Join(r.dir, ignore.HelmIgnore)
		data, err := r.mount.read(file)
		if err != nil {
			return err
		}
		if r.rules, err = ignore.Parse(bytes.NewReader(decodeText(data))); err != nil {
			return &fileError{file: r.mount.name(file), err: err}
		}
	}
	r.rules.AddDefaults()
	return r.walk(".", nil)
}

// walk follows links as Helm does. above is the real folders that it is in, to notice a loop.
func (r *chartReader) walk(dir string, above []string) error {
	entries, err := r.mount.list(path.Join(r.dir, dir))
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := path.Join(dir, e.name)
		full, inside := path.Join(r.dir, name), above
		if e.link && !r.rules.Ignore(name, kindInfo{}) {
			var real string
			if real, e.dir, err = r.mount.stat(full); err != nil {
				return err
			}
			if slices.Contains(above, real) {
				return errorAt(r.mount.name(full), 0, "symbolic links form a loop")
			}
			inside = append(slices.Clip(above), real)
		}
		switch {
		case r.rules.Ignore(name, kindInfo{dir: e.dir}):
		case e.dir:
			err = r.walk(name, inside)
		default:
			var data []byte
			if data, err = r.mount.read(full); err == nil {
				err = r.add(name, data, 0)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add unpacks subcharts itself, so that all the archives of a source share one budget.
func (r *chartReader) add(name string, data []byte, depth int) (err error) {
	file := r.mount.name(path.Join(r.dir, name))
	if r.expanded += len(data) + 512; r.expanded > maxInput {
		return &fileError{file: file, err: errInputSize}
	}
	switch own := ownName(name); {
	case path.Dir(own) == "charts" && path.Ext(own) == ".tgz" && !strings.ContainsAny(path.Base(own)[:1], "_."):
		if depth >= maxSubcharts {
			return &fileError{file: file, err: errSubcharts}
		}
		members, err := archive.LoadArchiveFiles(bytes.NewReader(data))
		if err != nil {
			return &fileError{file: file, err: err}
		}
		for _, member := range members {
			if err := r.add(strings.TrimSuffix(name, ".tgz")+"-tgz/"+member.Name, member.Data, depth+1); err != nil {
				return err
			}
		}
		return nil
	case path.Dir(own) == "charts":
		return nil // A README among the subcharts is no chart.
	case isChartData(name):
		if data, err = r.prepare(file, data); err == nil && bytes.Contains(data, []byte("\u00a0")) {
			err = checkMap(file, data) // Helm would take such indentation for part of a key.
		}
		if err != nil {
			return err
		}
	case strings.HasPrefix(own, "templates/"):
		data = decodeText(data)
	default:
		data = bytes.TrimPrefix(data, bom)
	}
	r.found = append(r.found, &archive.BufferedFile{Name: name, Data: data})
	return nil
}

// ownName is a file's path within the innermost subchart that holds it.
func ownName(name string) string {
	for {
		parts := strings.SplitN(name, "/", 3)
		if len(parts) < 3 || parts[0] != "charts" {
			return name
		}
		name = parts[2]
	}
}

func isChartData(name string) bool {
	return slices.Contains([]string{"Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock"}, ownName(name))
}

// kindInfo is the little of an fs.FileInfo that .helmignore rules look at.
type kindInfo struct {
	fs.FileInfo
	dir bool
}

func (k kindInfo) IsDir() bool { return k.dir }
