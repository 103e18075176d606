package compose

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/interpolation"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/override"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"
)

// compose-go logs to the process's own output, and what it says there is either reported here or of no use.
func init() { logrus.SetOutput(io.Discard) }

// maxLoads bounds how often files include and extend each other.
const maxLoads = 500

// model is a stack as compose-go has it before it has types: YAML's maps, lists and scalars.
type model map[string]any

func asModel(value any) model {
	m, _ := value.(map[string]any)
	return m
}

func (m model) section(name string) model { return asModel(m[name]) }

// loading is one call of Render.
type loading struct {
	Input
	vars     variables
	files    []string
	warnings []string
	warned   map[string]bool
	loads    int
	// rangePorts counts the ports in the ranges read so far.
	rangePorts int
	// hidden are the values of the variables in encrypted files.
	hidden []string
	// asked is the name that the variables or the files give the stack.
	asked string
}

func (l *loading) warn(format string, args ...any) {
	if text := shown(fmt.Sprintf(format, args...)); !l.warned[text] {
		if l.warned == nil {
			l.warned = map[string]bool{}
		}
		l.warnings, l.warned[text] = append(l.warnings, text), true
	}
}

// unit is files that are merged into one model.
type unit struct {
	files []string
	// dir is where their relative paths begin.
	dir  string
	vars variables
	// partial is for a file that is only extended, and need not be valid by itself.
	partial bool
	// outer are the files that led here.
	outer []string
}

// load returns the stack, and the keys that were written for its active services.
func (l *loading) load() (project *types.Project, written model, err error) {
	dir := absolute(l.Dir)
	var envFiles []string
	list, _ := l.Variables(VariableEnvFiles)
	for _, name := range commaList(list) {
		envFiles = append(envFiles, resolve(dir, name))
	}
	if l.vars, err = l.withEnvFiles(l.Variables, dir, envFiles); err != nil {
		return nil, nil, err
	}
	if l.files, err = l.chooseFiles(dir, l.vars); err != nil {
		return nil, nil, err
	}
	l.asked, _ = l.vars(VariableName)
	l.Name, l.vars = StackName(l.Name), named(StackName(l.Name), l.vars)
	root := unit{files: l.files, dir: path.Dir(l.files[0]), vars: l.vars}
	if written, err = l.loadUnit(root); err != nil {
		return nil, nil, err
	}
	own, _ := written["name"].(string)
	l.asked = cmp.Or(l.asked, own)
	profiles, _ := l.vars(VariableProfiles)
	details := types.ConfigDetails{WorkingDir: root.dir}
	options := loader.ToOptions(&details, []func(*loader.Options){l.configure(root), loader.WithProfiles(commaList(profiles))})
	normal := asModel(clone(map[string]any(written)))
	normal["name"] = l.Name
	if normal, err = loader.Normalize(normal, nil); err == nil {
		project, err = loader.ModelToProject(normal, options, details)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", l.files[0], err)
	}
	maps.DeleteFunc(written.section("services"), func(name string, _ any) bool { return project.Services[name].Name == "" })
	return project, written, nil
}

// StackName returns the name of the stack that an Application holds.
func StackName(app string) string {
	return cmp.Or(loader.NormalizeProjectName(strings.ReplaceAll(app, ".", "-")), "stack")
}

func named(stack string, vars variables) variables {
	return func(name string) (string, bool) {
		if name == VariableName {
			return stack, true
		}
		return vars(name)
	}
}

func commaList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// configure turns off each part of compose-go that would open a file by itself.
func (l *loading) configure(u unit) func(*loader.Options) {
	return func(o *loader.Options) {
		o.SetProjectName(l.Name, true)
		o.SkipInclude, o.SkipResolveEnvironment, o.SkipResolveLabels, o.SkipNormalization = true, true, true, true
		o.SkipValidation, o.SkipDefaultValues = u.partial, u.partial
		o.Interpolate.Substitute, o.Interpolate.LookupValue = l.substitute, interpolation.LookupValue(u.vars)
		l.countPorts(o.Interpolate)
	}
}

func (l *loading) loadUnit(u unit) (model, error) {
	if l.loads++; l.loads > maxLoads {
		return nil, fmt.Errorf("the files include and extend each other more often than the limit of %d", maxLoads)
	}
	details := types.ConfigDetails{WorkingDir: u.dir}
	for _, file := range u.files {
		if slices.Contains(u.outer, file) {
			return nil, fmt.Errorf("the files refer to each other in a circle: %s", strings.Join(append(u.outer, file), ", "))
		}
		content, err := l.prepare(u, file)
		if err != nil {
			return nil, err
		}
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: file, Content: content})
	}
	loaded, err := loader.LoadModelWithContext(context.Background(), details, l.configure(u))
	if err != nil {
		if key, unknown := strings.CutSuffix(err.Error(), " false schema"); unknown {
			err = fmt.Errorf("%s is not a key that Compose knows", key)
		} else if where, cause, ok := strings.Cut(err.Error(), ".ports.[]: "+castFailure); ok {
			err = fmt.Errorf("%s.ports: %s", strings.TrimPrefix(where, "error while interpolating "), cause)
		}
		if text := err.Error(); !strings.Contains(text, top) {
			err = fmt.Errorf("%s: %w", strings.Join(u.files, ", "), err)
		}
		return nil, err
	}
	m := model(loaded)
	maps.DeleteFunc(m.section("services"), func(name string, _ any) bool { return strings.HasPrefix(name, borrowed) })
	passThrough(m, u.vars)
	if u.partial {
		return m, nil
	}
	return l.include(u, m)
}

// include puts the models that m includes beneath it.
func (l *loading) include(u unit, m model) (model, error) {
	var entries []types.IncludeConfig
	if err := loader.Transform(m["include"], &entries); err != nil {
		return nil, fmt.Errorf("%s: include: %w", u.files[0], err)
	}
	delete(m, "include")
	all := model{}
	for _, entry := range entries {
		inner := unit{outer: slices.Concat(u.outer, u.files)}
		for _, name := range entry.Path {
			if strings.Contains(name, "://") || strings.HasPrefix(name, "git@") {
				return nil, fmt.Errorf("%s: include: %s is outside the source; make it another source of the Application", u.files[0], name)
			}
			inner.files = append(inner.files, resolve(u.dir, name))
		}
		if len(inner.files) == 0 {
			return nil, fmt.Errorf("%s: include: an entry has no path", u.files[0])
		}
		if inner.dir = path.Dir(inner.files[0]); entry.ProjectDirectory != "" {
			inner.dir = resolve(u.dir, entry.ProjectDirectory)
		}
		for i, name := range entry.EnvFile {
			entry.EnvFile[i] = resolve(u.dir, name)
		}
		var err error
		if inner.vars, err = l.withEnvFiles(u.vars, inner.dir, entry.EnvFile); err != nil {
			return nil, err
		}
		included, err := l.loadUnit(inner)
		if err != nil {
			return nil, err
		}
		delete(included, "name")
		if all, err = merge(all, included); err != nil {
			return nil, fmt.Errorf("%s: %w", inner.files[0], err)
		}
	}
	if len(all) == 0 {
		return m, nil
	}
	return merge(all, m)
}

func merge(base, over model) (model, error) {
	merged, err := override.Merge(base, over)
	if err != nil {
		return nil, err
	}
	return override.EnforceUnicity(merged)
}

// mapText returns a copy of a model's value with change applied to each string in it.
func mapText(value any, change func(string) string) any {
	switch v := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(v))
		for key, item := range v {
			copied[key] = mapText(item, change)
		}
		return copied
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = mapText(item, change)
		}
		return copied
	case string:
		return change(v)
	}
	return value
}

func clone(value any) any { return mapText(value, func(text string) string { return text }) }
