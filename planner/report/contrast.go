package report

import (
	"slices"
	"strconv"

	"github.com/slipway-dev/slipway/schemas"
)

// Contrast describes two values that differ, each in a few words. For a long value it quotes a line that the other
// lacks.
func Contrast(a, b schemas.Value) (string, string) {
	short := func(v, other schemas.Value) string {
		if v == nil {
			return "unset"
		}
		if !needsLines(v) || other == nil {
			return clipped(inline(v))
		}
		theirs := block(markGaps(other))
		for _, line := range block(markGaps(v)) {
			if !slices.Contains(theirs, line) {
				return "a text with the line " + strconv.Quote(clipped(showGaps(line)))
			}
		}
		return "a text without it"
	}
	return short(a, b), short(b, a)
}
