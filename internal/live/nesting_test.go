package live

import (
	"errors"
	"strings"
	"testing"
)

func TestNestingCountsOnlyWhatIsOpen(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, want := range map[string]error{
		nested(maxNesting):                 nil,
		nested(maxNesting + 1):             ErrNesting,
		strings.Repeat(nested(200), 2):     nil,
		`["\"` + nested(maxNesting) + `"]`: nil,
	} {
		if got := CheckNesting([]byte(text)); !errors.Is(got, want) {
			t.Errorf("%.20s, of %d bytes, gives %v, want %v", text, len(text), got, want)
		}
	}
}
