// Package pattern matches the glob patterns of Argo CD's projects and settings.
package pattern

import (
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"k8s.io/utils/lru"
)

var compiled = lru.New(4096)

type key struct {
	pattern string
	path    bool
}

// Match reports whether text matches a pattern. A malformed pattern matches nothing.
func Match(pattern, text string) bool { return match(key{pattern, false}, text) }

// MatchPath is Match where * stops at a slash and ** does not. A lone * matches everything.
func MatchPath(pattern, text string) bool { return match(key{pattern, true}, text) }

// MatchAny reports whether text matches one of the patterns.
func MatchAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, text) })
}

// Check says what is wrong with a pattern, or returns nil.
func Check(pattern string) error {
	_, err := glob.Compile(pattern)
	return err
}

func match(k key, text string) bool {
	if k.pattern == "*" {
		return true
	}
	if !strings.ContainsAny(k.pattern, `*?[{\`) {
		return k.pattern == text
	}
	if matcher, ok := compiled.Get(k); ok {
		return matcher.(glob.Glob).Match(text)
	}
	var separators []rune
	if k.path {
		separators = []rune{'/'}
	}
	matcher, err := glob.Compile(k.pattern, separators...)
	if err != nil {
		return false
	}
	compiled.Add(k, matcher)
	return matcher.Match(text)
}
