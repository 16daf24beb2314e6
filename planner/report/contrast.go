package report

import (
	"slices"
	"strconv"

	"github.com/slipway-dev/slipway/schemas"
)

// Contrast renders two values that differ, each in a few words. Of documents it gives a line that the other lacks.
func Contrast(a, b schemas.Value) (string, string) {
	short := func(v, other schemas.Value) string {
		if v == nil {
			return "unset"
		}
		if !long(v) || other == nil {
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
