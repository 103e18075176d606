package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"go.yaml.in/yaml/v2"

	"slipway.dev/slipway/internal/bound"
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
func readDocuments(file string, data []byte, lax bool) (documents []document, err error) {
	err = eachDocument(file, data, lax, false, func(d document) error {
		documents = append(documents, d)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return documents, nil
}

// eachDocument is readDocuments that holds one piece at a time. With small, each must be one that the server can afford.
func eachDocument(file string, data []byte, lax, small bool, visit func(document) error) error {
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return errorAt(file, 1, "the file is kept in Git LFS, which is not supported")
	}
	for _, p := range splitStream(data, lax) {
		if small {
			// An object is encoded before its size is known, and JSON can take six bytes for one.
			if err := checkDocument(p.text, maxDocument); err != nil {
				return located(file, p.line, err)
			}
		}
		documents, err := readPiece(file, p)
		for _, d := range documents {
			if err == nil && d.value != nil {
				err = visit(d)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readPiece(file string, p piece) ([]document, error) {
	if p.text[0] == '{' || p.text[0] == '[' || p.text[0] == '/' && path.Ext(file) == ".json" {
		if found, err := readJSON(file, p); err == nil || path.Ext(file) == ".json" {
			return found, err
		}
	}
	value, err := readYAML(file, p)
	return []document{{value, p.line}}, err
}

// CheckDocument refuses YAML that the server cannot afford to decode outside a worker.
func CheckDocument(text []byte) error { return checkDocument(text, maxOutput) }

// checkDocument takes the most bytes that the document may have with its aliases written out.
func checkDocument(text []byte, expanded int) error {
	if len(text) > maxDocument {
		return errDocumentSize
	}
	return bound.SmallYAML(text, expanded, maxDocumentValues)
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
			if strings.HasPrefix(err.Error(), "invalid character '/'") {
				err = errors.New("JSON does not allow comments")
			} else if strings.Contains(err.Error(), tooDeep) {
				err = errNesting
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
	if err := bound.YAML(p.text, maxOutput); err != nil {
		return nil, yamlError(file, p, err)
	}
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
	if value, err = plain(value, 0); errors.Is(err, errNoBreakSpace) {
		return nil, &fileError{file, p.line + max(lineOf(p.text, "\u00a0"), 1) - 1, err}
	} else if err != nil {
		return nil, &fileError{file, p.line, err}
	}
	return value, nil
}

// plain gives YAML and JSON the same types, so that the same object gets the same bytes from either.
func plain(value any, depth int) (any, error) {
	if depth > maxNesting {
		return nil, errNesting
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
			} else if strings.HasPrefix(name, "\u00a0") {
				return nil, errNoBreakSpace // What was meant as indentation has become part of a key.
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
