package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"
)

// document is one value of a YAML or JSON stream, in the types of encoding/json.
type document struct {
	value any
	line  int
}

// piece is the text of one YAML document, and the line that it begins on.
type piece struct {
	text []byte
	line int
}

// splitStream cuts at "---" and "...". With lax it also cuts where a template
// has run "---" into the next line and drops leading space, as Helm does.
func splitStream(data []byte, lax bool) []piece {
	var pieces []piece
	start, first, offset, number := 0, 1, 0, 0
	cut := func(end int) {
		p := piece{data[start:end], first}
		// Comments before the content go, so that line is where the object is written.
		for {
			line, rest, more := bytes.Cut(p.text, []byte("\n"))
			if text := bytes.TrimSpace(line); len(text) > 0 && text[0] != '#' && !bytes.HasPrefix(line, []byte("%YAML")) {
				break
			}
			if !more {
				return
			}
			p = piece{rest, p.line + 1}
		}
		if skipped := data[start : end-len(p.text)]; lax && len(bytes.TrimSpace(skipped)) == 0 {
			p.text = bytes.TrimLeft(p.text, " \t")
		}
		pieces = append(pieces, p)
	}
	for line := range bytes.Lines(data) {
		number++
		dashes := bytes.HasPrefix(line, []byte("---"))
		alone := len(line) == 3 || len(line) > 3 && bytes.IndexByte([]byte(" \t\n"), line[3]) >= 0
		if dashes && lax || alone && (dashes || bytes.HasPrefix(line, []byte("..."))) {
			cut(offset)
			start, first = offset+3, number
			for start < len(data) && (data[start] == ' ' || data[start] == '\t') {
				start++
			}
		}
		offset += len(line)
	}
	cut(len(data))
	return pieces
}

// readDocuments parses clean text. As in kubectl it is YAML 1.1, and of two equal keys the last wins.
func readDocuments(file string, data []byte, lax bool) ([]document, error) {
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return nil, errorAt(file, 1, "the file is kept in Git LFS, which is not supported")
	}
	var documents []document
	for _, p := range splitStream(data, lax) {
		if p.text[0] == '{' || p.text[0] == '[' {
			found, err := readJSON(file, p)
			if err == nil {
				documents = append(documents, found...)
				continue
			}
			if path.Ext(file) == ".json" {
				return nil, err
			}
		}
		value, err := readYAML(file, p)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document{value, p.line})
	}
	return slices.DeleteFunc(documents, func(d document) bool { return d.value == nil }), nil
}

func readJSON(file string, p piece) ([]document, error) {
	var documents []document
	decoder := json.NewDecoder(bytes.NewReader(p.text))
	decoder.UseNumber()
	for line, counted := p.line, 0; ; {
		start := len(p.text) - len(bytes.TrimLeft(p.text[decoder.InputOffset():], " \t\n"))
		line, counted = line+bytes.Count(p.text[counted:start], []byte("\n")), start
		var value any
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			// Unmarshal counts its offset from the start of the value, which the decoder does not promise.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(p.text[start:], new(json.RawMessage))); ok {
				line += lineAt(p.text[start:], int(syntax.Offset)-1) - 1
			}
			return nil, &fileError{file, line, err}
		}
		if value, err = plain(value, 0); err != nil {
			return nil, &fileError{file, line, err}
		}
		documents = append(documents, document{value, line})
	}
}

func readYAML(file string, p piece) (any, error) {
	var value any
	decoder := yaml.NewDecoder(bytes.NewReader(p.text))
	err := decoder.Decode(&value)
	if err == nil {
		// Text after the end of the first value would otherwise be dropped in silence.
		if err = decoder.Decode(new(any)); err == nil {
			err = errors.New(`a second document needs "---" before it`)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, yamlError(file, p, err)
	}
	if line := secondObject(p); line > 0 {
		return nil, errorAt(file, line, `a second object begins without "---" before it`)
	}
	if value, err = plain(value, 0); err != nil {
		return nil, &fileError{file, p.line, err}
	}
	return value, nil
}

func yamlError(file string, p piece, err error) error {
	e := located(file, p.line, err)
	message := e.err.Error()
	// The library counts from 0 for the faults that its parser finds, and from 1 for those of its scanner.
	if yamlLine.MatchString(err.Error()) && slices.ContainsFunc(parserFaults, func(s string) bool { return strings.HasPrefix(message, s) }) {
		e.line++
	}
	if anchor, ok := strings.CutPrefix(message, "unknown anchor '"); ok {
		anchor, _, _ = strings.Cut(anchor, "'")
		e.line = p.line + max(lineOf(p.text, "*"+anchor), 1) - 1
	}
	lines := bytes.Split(bytes.TrimRight(p.text, "\n"), []byte("\n"))
	e.line = min(e.line, p.line+len(lines)-1)
	for i, line := range lines {
		switch {
		case bytes.HasPrefix(line, []byte("<<<<<<< ")):
			return errorAt(file, p.line+i, "a merge conflict is not resolved")
		case (p.line+i == e.line || p.line+i == e.line+1) && bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return errorAt(file, p.line+i, "YAML does not allow a tab for indentation")
		}
	}
	if strings.HasPrefix(message, "invalid map key") {
		return errorAt(file, p.line+max(lineOf(p.text, "{{"), 1)-1, "a map is used as a key; if this is a template, quote it or add a Chart.yaml")
	}
	return e
}

var parserFaults = []string{
	"did not find expected key", "did not find expected '-' indicator", "did not find expected node content",
	"did not find expected ',' or", "did not find expected <document start>",
}

// secondObject finds two objects in one document. The second would replace the first, which would then be pruned.
func secondObject(p piece) int {
	if bytes.Count(p.text, []byte("\nmetadata:")) < 2 {
		return 0
	}
	seen, number := map[string]int{}, p.line
	second := 0
	for line := range bytes.Lines(p.text) {
		key, _, _ := bytes.Cut(line, []byte(":"))
		if k := string(key); k == "apiVersion" || k == "kind" {
			if seen[k]++; seen[k] == 2 && second == 0 {
				second = number
			}
		}
		number++
	}
	if seen["kind"] < 2 {
		return 0
	}
	return second
}

// plain gives YAML and JSON the same types, so that the same object gets the same bytes from either.
func plain(value any, depth int) (any, error) {
	if depth > maxNesting {
		return nil, fmt.Errorf("maps and lists are nested deeper than the limit of %d", maxNesting)
	}
	var err error
	switch v := value.(type) {
	case map[any]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			name, ok := key.(string)
			if key == nil {
				return nil, errors.New("a key is null")
			} else if !ok {
				name = fmt.Sprint(key)
			}
			if object[name], err = plain(item, depth+1); err != nil {
				return nil, err
			}
		}
		return object, nil
	case map[string]any:
		for key, item := range v {
			if v[key], err = plain(item, depth+1); err != nil {
				return nil, err
			}
		}
	case []any:
		for i, item := range v {
			if v[i], err = plain(item, depth+1); err != nil {
				return nil, err
			}
		}
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			return v.Float64()
		}
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return nil, errors.New("a number is infinite or not a number")
		}
	}
	return value, nil
}
