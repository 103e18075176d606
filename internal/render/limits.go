package render

import (
	"fmt"

	"slipway.dev/slipway/internal/bound"
)

const (
	maxOutput    = 64 << 20  // the objects of one source, as JSON
	maxDocument  = 4 << 20   // one document that the server itself parses, outside a worker
	maxObjects   = 20_000    // of one source
	maxInput     = 256 << 20 // all files that one source reads, with nested archives expanded
	maxQuestions = 100_000   // files and folders that one source looks at
	maxMounts    = 200       // other repositories, charts and files that one source uses
	maxNesting   = 200       // maps and lists within an object
	maxSubcharts = 16        // charts within charts
	maxMessage   = 4 << 10   // an error's text
	maxLookups   = 2000      // different calls of lookup by one release
)

// A value is an item of a list or an entry of a map. It can take two bytes to write, and hundreds once it is decoded.
const (
	maxObjectValues   = 100_000
	maxDocumentValues = 250_000 // in one document that the server itself parses, by bound.SmallYAML's generous count
	maxReleaseValues  = 500_000 // in the objects of a release, which the server holds decoded; and again in its chart and values
	maxSourceValues   = 2_000_000
)

var (
	errOutputSize   = fmt.Errorf("the output is larger than the limit of %d MiB", maxOutput>>20)
	errDocumentSize = fmt.Errorf("a document is larger than the limit of %d MiB", maxDocument>>20)
	errNesting      = fmt.Errorf("maps and lists are nested deeper than the limit of %d", maxNesting)
	errInputSize    = fmt.Errorf("the files read are larger than the limit of %d MiB", maxInput>>20)
)

// CheckOutput refuses more objects, or more bytes of them, than one source may have.
func CheckOutput(objects, size int) error {
	switch {
	case size > maxOutput:
		return errOutputSize
	case objects > maxObjects:
		return fmt.Errorf("there are more objects than the limit of %d", maxObjects)
	}
	return nil
}

// Weight is what some objects count against the limits.
type Weight struct{ objects, size, values int }

// Weigh returns the weight of one object's JSON.
func Weigh(object []byte) Weight { return Weight{1, len(object), bound.JSONValues(object)} }

// AddToRelease adds more, unless that makes it more than a release may have.
func (w *Weight) AddToRelease(more Weight) error { return w.add(more, maxReleaseValues) }

func (w *Weight) add(more Weight, values int) error {
	sum := Weight{w.objects + more.objects, w.size + more.size, w.values + more.values}
	if sum.values > values {
		return fmt.Errorf("together, the objects have more values than the limit of %d", values)
	}
	if err := CheckOutput(sum.objects, sum.size); err != nil {
		return err
	}
	*w = sum
	return nil
}
