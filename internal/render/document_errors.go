package render

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// yamlError puts a fault on its line, and names the usual causes that the library does not.
func yamlError(file string, p piece, err error) error {
	e := located(file, p.line, err)
	message := e.err.Error()
	if strings.HasPrefix(message, tooDeep) {
		return &fileError{file, e.line, errNesting}
	}
	// The library counts from 0 for the faults that its parser finds, and from 1 for those of its scanner.
	if yamlLine.MatchString(err.Error()) && slices.ContainsFunc(parserFaults, func(s string) bool { return strings.HasPrefix(message, s) }) {
		e.line++
	}
	if anchor, ok := strings.CutPrefix(message, "unknown anchor '"); ok {
		anchor, _, _ = strings.Cut(anchor, "'")
		e.line = p.line + max(lineOf(p.text, "*"+anchor), 1) - 1
		// The name is left out, since it may be a password that begins with a star.
		e.err = errors.New("unknown anchor: if the value that begins with * is text, put it in quotes")
	}
	lines := bytes.Split(bytes.TrimRight(p.text, "\n"), []byte("\n"))
	e.line = min(e.line, p.line+len(lines)-1)
	for i, line := range lines {
		switch {
		case bytes.HasPrefix(line, []byte("<<<<<<< ")):
			return errorAt(file, p.line+i, "a merge conflict is not resolved")
		case bytes.HasPrefix(line, []byte("```")):
			return errorAt(file, p.line+i, "this is a Markdown code fence: remove it")
		case p.line+i <= e.line && pastedSpace.Match(line):
			return &fileError{file, p.line + i, errNoBreakSpace}
		case (p.line+i == e.line || p.line+i == e.line+1) && bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return errorAt(file, p.line+i, "YAML does not allow a tab for indentation")
		}
	}
	if strings.HasPrefix(message, "invalid map key") {
		return errorAt(file, p.line+max(lineOf(p.text, "{{"), 1)-1, "a map is used as a key; if this is a template, quote it or add a Chart.yaml")
	}
	return e
}

var (
	pastedSpace     = regexp.MustCompile(`^ *(?:-|(?:- )?[\w./-]+:)?\x{a0}`)
	errNoBreakSpace = errors.New("a no-break space (U+00A0), as in text copied from a web page, stands where YAML needs a plain space")
)

// tooDeep is how the JSON and YAML libraries give up, at a depth far past our own limit.
const tooDeep = "exceeded max depth"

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
