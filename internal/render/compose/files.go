package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Files is a source. Names are clean and relative to its top, and a missing one matches fs.ErrNotExist.
type Files interface {
	// Bytes returns a file as it is, or decrypted.
	Bytes(name string) ([]byte, error)
	// Text is Bytes for a file that is about to be parsed: UTF-8 with LF line ends.
	Text(name string) ([]byte, error)
	// Plain is Text for a glance at a file: it neither decrypts nor refuses anything.
	Plain(name string) ([]byte, error)
	IsDir(name string) (bool, error)
	// List returns the names in a folder.
	List(name string) ([]string, error)
}

// DefaultFiles are the names by which a folder's stack file is found, the preferred one first.
var DefaultFiles = []string{
	"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml", "stack.yaml", "stack.yml", "docker-stack.yaml", "docker-stack.yml",
}

var (
	stackKey     = regexp.MustCompile(`(?m)^(?:\s*\{.*)?["']?(?:services|include)["']?\s*:|^\s+"services"\s*:`)
	manifestKey  = regexp.MustCompile(`(?m)^(?:- )?["']?apiVersion["']?\s*:|^\s*\{\s*["']?(?:apiVersion|kind)["']?\s*:|^\s+"apiVersion"\s*:`)
	otherSource  = regexp.MustCompile(`^(?:Chart\.yaml|kustomization\.ya?ml|Kustomization|.*\.jsonnet)$`)
	manifestName = regexp.MustCompile(`\.(?:ya?ml|json)$`)
	namesFiles   = regexp.MustCompile(`(?m)^\s*(?:export\s+)?` + VariableFiles + `\s*=`)
	kindKey      = regexp.MustCompile(`\bkind["']?\s*:`)
)

// IsStack reports whether text looks like a stack file. It parses nothing, so a ruined file is still taken for one.
func IsStack(text []byte) bool { return stackKey.Match(text) && !IsManifest(text) }

// IsManifest reports whether text looks like Kubernetes objects.
func IsManifest(text []byte) bool { return manifestKey.Match(text) && kindKey.Match(text) }

// Holds reports whether a folder is a stack: COMPOSE_FILE is set for it, or it has a
// stack file under a usual name and nothing that makes it another kind of source.
func Holds(in Input) (bool, error) {
	if list, _ := in.Variables(VariableFiles); list != "" {
		return true, nil
	}
	names, err := in.Files.List(in.Dir)
	if err != nil || slices.ContainsFunc(names, otherSource.MatchString) {
		return false, err
	}
	// What cannot be read is reported by whatever the folder turns out to be.
	is := func(name string, test func([]byte) bool) bool {
		text, _ := in.Files.Plain(path.Join(in.Dir, name))
		return test(text)
	}
	found := slices.ContainsFunc(names, func(name string) bool {
		return name == ".env" && is(name, namesFiles.Match) ||
			slices.Contains(DefaultFiles, name) && (strings.Contains(name, "compose") || is(name, IsStack))
	})
	return found && !slices.ContainsFunc(names, func(name string) bool { return manifestName.MatchString(name) && is(name, IsManifest) }), nil
}

// top is where compose-go, which makes every path absolute, is told that the source lies. No such
// folder exists, and it is deep enough that a path which leaves the source by ".." is seen to.
var top = strings.Repeat("/^", 40)

func absolute(name string) string { return path.Join(top, name) }

// inSource reports whether a path was written as a relative one.
func inSource(name string) bool { return strings.HasPrefix(name, "/^") }

// relative undoes absolute.
func relative(name string) (string, error) {
	rest, ok := strings.CutPrefix(name+"/", top+"/")
	if !ok || slices.Contains(strings.Split(rest, "/"), "~") {
		return "", fmt.Errorf("%s is outside the source, and only files within it can be read", shown(name))
	}
	return path.Clean("./" + rest), nil
}

var topInText = regexp.MustCompile(`(?:/\^)+/?`)

// shown words the paths in a message as the user knows them.
func shown(text string) string {
	return topInText.ReplaceAllStringFunc(text, func(found string) string {
		return strings.Repeat("../", max(0, len(top)/2-len(found)/2))
	})
}

// resolve returns the absolute path of a name that a file in dir gives.
func resolve(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}

func (l *loading) text(name string) ([]byte, error) {
	name, err := relative(name)
	if err != nil {
		return nil, err
	}
	return l.Files.Text(name)
}

func (l *loading) bytes(name string) ([]byte, error) {
	name, err := relative(name)
	if err != nil {
		return nil, err
	}
	return l.Files.Bytes(name)
}

func (l *loading) isDir(name string) (bool, error) {
	name, err := relative(name)
	if err != nil {
		return false, err
	}
	return l.Files.IsDir(name)
}

// firstOf returns the first of names that dir holds, or "".
func (l *loading) firstOf(dir string, names ...string) (string, error) {
	for _, name := range names {
		if isDir, err := l.isDir(path.Join(dir, name)); err == nil && !isDir {
			return path.Join(dir, name), nil
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return "", nil
}

// chooseFiles returns the files that COMPOSE_FILE lists, or else the one named or found, with its override file.
func (l *loading) chooseFiles(dir string, vars variables) ([]string, error) {
	if list, _ := vars(VariableFiles); list != "" && l.File == "" {
		var files []string
		for name := range strings.SplitSeq(list, ":") {
			files = append(files, resolve(dir, strings.TrimSpace(name)))
		}
		return files, nil
	}
	if l.File != "" {
		return []string{path.Join(dir, l.File)}, nil
	}
	main, err := l.firstOf(dir, DefaultFiles...)
	if err != nil {
		return nil, err
	} else if main == "" {
		return nil, fmt.Errorf("%s holds no stack file: name one in %s, or call it %s", l.Dir, VariableFiles, DefaultFiles[0])
	}
	stem := strings.TrimSuffix(path.Base(main), path.Ext(main))
	override, err := l.firstOf(dir, stem+".override.yaml", stem+".override.yml")
	if override == "" {
		return []string{main}, err
	}
	return []string{main, override}, nil
}
