package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
)

// The variables by which Compose is told what to load.
const (
	// VariableFiles lists the stack files, with colons.
	VariableFiles = "COMPOSE_FILE"
	// VariableProfiles lists the active profiles, with commas.
	VariableProfiles = "COMPOSE_PROFILES"
	// VariableEnvFiles lists, with commas, the files that take the place of .env.
	VariableEnvFiles = "COMPOSE_ENV_FILES"
	// VariableName is the stack's name.
	VariableName = "COMPOSE_PROJECT_NAME"
)

// variables looks up what ${NAME} stands for.
type variables func(name string) (string, bool)

// then falls back on more.
func (v variables) then(more map[string]string) variables {
	return func(name string) (string, bool) {
		if value, ok := v(name); ok {
			return value, true
		}
		value, ok := more[name]
		return value, ok
	}
}

// ParseVariables reads text in the form of a .env file.
func ParseVariables(text string) (map[string]string, error) {
	return parseDotEnv(text, func(string) (string, bool) { return "", false })
}

func parseDotEnv(text string, vars variables) (map[string]string, error) {
	if err := checkReferences(text); err != nil {
		return nil, err
	}
	return dotenv.UnmarshalWithLookup(text, dotenv.LookupFn(vars))
}

// compose-go reads the rest of a line again for each ${…} that has a default, whether the next is within it or after it.
const (
	maxReferenceDepth = 32
	maxReferences     = 500 // on one line
)

// checkReferences refuses a text whose variables would take quadratic time to fill in.
func checkReferences(text string) error {
	for line := range strings.Lines(text) {
		depth, references := 0, 0
		for i := 0; i < len(line); i++ {
			switch rest := line[i:]; {
			case strings.HasPrefix(rest, "$$"):
				i++
			case strings.HasPrefix(rest, "${"):
				depth, references = depth+1, references+1
			case rest[0] == '}':
				depth = max(depth-1, 0)
			}
			if depth > maxReferenceDepth {
				return fmt.Errorf("variables are nested deeper than the limit of %d", maxReferenceDepth)
			} else if references > maxReferences {
				return fmt.Errorf("a line has more variables than the limit of %d", maxReferences)
			}
		}
	}
	return nil
}

// withEnvFiles adds the files named beneath outer, or else the .env of dir if there is one.
func (l *loading) withEnvFiles(outer variables, dir string, names []string) (variables, error) {
	files := []types.EnvFile{{Path: path.Join(dir, ".env")}}
	if len(names) > 0 {
		files = nil
	} else if isDir, _ := l.isDir(files[0].Path); isDir { // Python's virtual environments have that name.
		return outer, nil
	}
	for _, name := range names {
		files = append(files, types.EnvFile{Path: name, Required: true})
	}
	found, err := l.readEnvFiles(files, outer)
	return outer.then(found), err
}

// readEnvFiles lets a later file override, and refer to, an earlier one.
func (l *loading) readEnvFiles(files []types.EnvFile, vars variables) (map[string]string, error) {
	all := map[string]string{}
	for _, file := range files {
		text, err := l.text(file.Path)
		if errors.Is(err, fs.ErrNotExist) && !bool(file.Required) {
			continue
		} else if err != nil {
			return nil, err
		}
		var found map[string]string
		switch file.Format {
		case "", dotenv.DotEnv:
			found, err = parseDotEnv(string(text), vars.then(all))
		case "raw":
			found = rawVariables(string(text), vars)
		default:
			err = fmt.Errorf("the format %q is not known: use raw, or leave it out", file.Format)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
		if name, _ := relative(file.Path); l.encrypted(name) {
			l.hide(found)
		}
		maps.Copy(all, found)
	}
	return all, nil
}

// rawVariables takes quotes and dollar signs as they stand.
func rawVariables(text string, vars variables) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, set := strings.Cut(strings.TrimLeft(strings.TrimSuffix(line, "\n"), " \t"), "=")
		if name == "" || name[0] == '#' {
			continue
		}
		if !set {
			value, set = vars(name)
		}
		if set {
			found[name] = value
		}
	}
	return found
}

// substitute fills in variables, and warns of each that has neither a value nor a default.
func (l *loading) substitute(text string, lookup template.Mapping) (string, error) {
	if err := checkReferences(text); err != nil {
		return "", err
	}
	return template.SubstituteWithOptions(text, lookup, template.WithoutLogging,
		template.WithReplacementFunction(func(found string, lookup template.Mapping, config *template.Config) (string, error) {
			value, set, err := template.DefaultReplacementAppliedFunc(found, lookup, config)
			if err == nil && !set {
				name, _, _ := strings.Cut(found, "}")
				l.warn("the variable %s is not set, and stands for nothing", strings.Trim(name, "${"))
			}
			return value, err
		}))
}

// passThrough gives a value to each entry of a model that only names a variable. compose-go
// would do so from a map, and here variables are asked for one by one, so that their use is known.
func passThrough(m model, vars variables) {
	for _, section := range []string{"services", "jobs"} {
		for _, service := range m.section(section) {
			switch environment := asModel(service)["environment"].(type) {
			case []any:
				for i, entry := range environment {
					if name, _ := entry.(string); !strings.Contains(name, "=") {
						if value, ok := vars(name); ok {
							environment[i] = name + "=" + value
						}
					}
				}
			case map[string]any:
				for name, given := range environment {
					if given != nil {
						continue
					}
					if value, ok := vars(name); ok {
						environment[name] = value
					}
				}
			}
		}
	}
	for section, field := range map[string]string{"secrets": types.SecretConfigXValue, "configs": "content"} {
		for _, file := range m.section(section) {
			if name, ok := asModel(file)["environment"].(string); ok {
				if value, ok := vars(name); ok {
					asModel(file)[field] = value
				}
			}
		}
	}
}
