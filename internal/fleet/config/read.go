package config

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/BurntSushi/toml"
	"go.yaml.in/yaml/v3"

	"slipway.dev/slipway/internal/cluster/datadir"
)

// Problem is something about one field.
type Problem struct{ Path, Message string }

func (p Problem) String() string { return p.Path + ": " + p.Message }

// Report is the outcome of reading a file that could be parsed.
type Report struct {
	// Config is nil if there are errors.
	Config *Config
	// Filled is the document with its defaults and its unknown keys.
	Filled           map[string]any
	Errors, Warnings []Problem
}

// Err lists every error, one a line, or is nil.
func (r *Report) Err() error {
	if len(r.Errors) == 0 {
		return nil
	}
	text := "the configuration is not valid:"
	for _, problem := range r.Errors {
		text += "\n  " + problem.String()
	}
	return errors.New(text)
}

// Read parses and checks a file, whose extension gives its format.
func Read(ctx context.Context, file string) (*Report, error) {
	data, err := datadir.ReadText(file)
	if err != nil {
		return nil, err
	}
	extension := strings.ToLower(filepath.Ext(file))
	if file, err = filepath.Abs(file); err == nil && extension == ".ncl" {
		data, err = export(ctx, file)
	}
	if err != nil {
		return nil, err
	}
	document, err := parse(tidy(data), extension == ".toml")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	report := Check(document)
	if report.Config != nil {
		report.Config.SecretsDir = filepath.Dir(file)
	}
	return report, nil
}

// tidy leaves LF line ends, and drops the marks that editors put at either end.
func tidy(data []byte) []byte {
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\n\ufeff", "\n").Replace(string(data))
	return []byte(strings.TrimRight(strings.TrimLeft(text, "\ufeff"), "\x1a\x00"))
}

func export(ctx context.Context, file string) ([]byte, error) {
	out, err := exec.CommandContext(ctx, "nickel", "export", "--format", "json", file).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("nickel could not export %s:\n%s", file, bytes.TrimSpace(failed.Stderr))
	} else if err != nil {
		return nil, fmt.Errorf("%s needs the nickel program: install it, or give the output of 'nickel export': %w", file, err)
	}
	return out, nil
}

func parse(data []byte, isTOML bool) (document map[string]any, err error) {
	switch {
	case isTOML:
		err = toml.Unmarshal(data, &document)
	case json.Valid(data):
		err = json.Unmarshal(data, &document)
	default:
		for decoder := yaml.NewDecoder(bytes.NewReader(data)); err == nil; {
			var tree yaml.Node
			var next map[string]any
			if err = decoder.Decode(&tree); err == nil {
				keepText(&tree)
				err = tree.Decode(&next)
			}
			if next != nil && document != nil {
				return nil, errors.New("the file holds more than one document")
			} else if next != nil {
				document = next
			}
		}
		if errors.Is(err, io.EOF) {
			err = nil
		} else {
			err = withLikelyCause(err, data)
		}
	}
	if err == nil && len(document) == 0 {
		return nil, errors.New("the file holds no configuration")
	}
	// Each parser has its own types for numbers and lists.
	if err == nil {
		if data, err = json.Marshal(document); err == nil {
			document = nil
			err = json.Unmarshal(data, &document)
		}
	}
	return document, err
}

// withLikelyCause names what is easily pasted and hard to see, for which the YAML parser has no words.
func withLikelyCause(err error, data []byte) error {
	for i, line := range strings.Split(string(data), "\n") {
		switch line = strings.TrimLeft(line, " "); {
		case strings.HasPrefix(line, "\t"):
			return fmt.Errorf("%w (line %d is indented with a tab)", err, i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("%w (line %d is a Markdown fence)", err, i+1)
		case strings.Contains(line, ":\u00a0"):
			return fmt.Errorf("%w (line %d has a no-break space)", err, i+1)
		}
	}
	return err
}

// keepText leaves as it was written what JSON has no type for: a date such as a
// version may be, an infinity, and a key that looks like a number.
func keepText(n *yaml.Node) {
	for i, child := range n.Content {
		isKey, tag := n.Kind == yaml.MappingNode && i%2 == 0, child.ShortTag()
		if child.Kind == yaml.ScalarNode && (isKey && tag != "!!merge" || tag == "!!timestamp" || tag == "!!float" && strings.ContainsAny(child.Value, "nN")) {
			child.Tag = "!!str"
		}
		keepText(child)
	}
}

// Check fills the defaults into a document of JSON's types, and reports all that is wrong with it.
func Check(document map[string]any) *Report {
	r, c := &Report{Filled: document}, &Config{}
	r.record("", document, reflect.ValueOf(c).Elem())
	r.relations(c)
	if len(r.Errors) == 0 {
		r.Config = c
	}
	return r
}

// Defaults has every default, and the zero value of each required field.
func Defaults() *Config {
	c := &Config{}
	document := map[string]any{"deployment": map[string]any{}, "node": map[string]any{}, "access_policy": map[string]any{}}
	new(Report).record("", document, reflect.ValueOf(c).Elem())
	return c
}
