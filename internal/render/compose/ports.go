package compose

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/interpolation"
	keypath "github.com/compose-spec/compose-go/v2/tree"
)

const (
	// maxPorts keeps a service, which lists each port of a range, within the size of one object.
	maxPorts = 4000
	// maxRangePorts bounds what compose-go writes out for all the ranges of a stack.
	maxRangePorts = 16_000
)

var errPorts = fmt.Errorf("a service has more ports than the limit of %d: for a wide range, use network_mode: host", maxPorts)

// castFailure is what compose-go puts before the error of a cast.
const castFailure = "failed to cast to expected type: "

// countPorts has compose-go show each short entry of ports once its variables are filled in, and before its range is written out.
func (l *loading) countPorts(o *interpolation.Options) {
	o.TypeCastMapping = maps.Clone(o.TypeCastMapping)
	for _, section := range []string{"services", "jobs"} {
		o.TypeCastMapping[keypath.NewPath(section, keypath.PathMatchAll, "ports", keypath.PathMatchList)] = func(entry string) (any, error) {
			width := rangeWidth(entry)
			if l.rangePorts += width; width > maxPorts {
				return nil, errPorts
			} else if l.rangePorts > maxRangePorts {
				return nil, fmt.Errorf("the stack's ranges have more ports than the limit of %d", maxRangePorts)
			}
			return entry, nil
		}
	}
}

// rangeWidth returns the number of container ports in [[IP:]PUBLISHED:]FIRST-LAST[/PROTOCOL], or 0 for anything else.
func rangeWidth(entry string) int {
	target, _, _ := strings.Cut(entry[strings.LastIndex(entry, ":")+1:], "/")
	from, to, _ := strings.Cut(target, "-")
	to, _, _ = strings.Cut(to, "-")
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	if firstErr != nil || lastErr != nil || last < first || last > 65535 {
		return 0
	}
	return last - first + 1
}
