package render

import (
	"bytes"
	"strings"
)

// places remembers where kinds and names are written in templates and bases.
// Helm and Kustomize do not say where an object came from, so this is found by
// looking at the text, and serves only to point the user at a line.
type places map[string][]written

type written struct {
	name, file string
	line       int
}

func (p places) scan(file string, text []byte) {
	for _, piece := range splitStream(text, true) {
		var kind, name string
		inMetadata, kindIndent := false, 1<<30
		for line := range bytes.Lines(piece.text) {
			key, value, _ := bytes.Cut(line, []byte(":"))
			indent := len(key) - len(bytes.TrimLeft(key, " \t"))
			switch string(bytes.Trim(key, " \t\"")) {
			case "kind":
				if indent < kindIndent {
					kind, kindIndent = bare(value), indent
				}
			case "metadata":
				inMetadata = true
			case "name":
				if inMetadata && name == "" {
					name = bare(value)
				}
			}
			if kindIndent == 0 && name != "" {
				break
			}
		}
		p[kind] = append(p[kind], written{name, file, piece.line})
	}
}

func bare(value []byte) string {
	value, _, _ = bytes.Cut(value, []byte(" #"))
	return string(bytes.Trim(value, " \t\n\"',"))
}

// find prefers the longest name within the object's, since prefixes and suffixes are added.
// Among equals it takes the first, since bases are read before patches.
func (p places) find(kind, name, fallback string) (string, int) {
	best, score := written{file: fallback}, -1
	for _, w := range p[kind] {
		switch {
		case strings.Contains(name, w.name) && len(w.name) > score:
			best, score = w, len(w.name)
		case strings.Contains(w.name, "{{") && score < 0:
			best, score = w, 0
		}
	}
	return best.file, best.line
}
