package schemas

import (
	"crypto/rand"
	"strings"
)

// Unknown is a value that is known only after apply.
type Unknown struct {
	// Known holds the known parts of a text. Between each two is a gap that apply fills. It may be empty.
	Known []string
}

// Opaque reports whether no part of the value is known.
func (u Unknown) Opaque() bool {
	return len(u.Known) == 0 || len(u.Known) == 2 && u.Known[0] == "" && u.Known[1] == ""
}

// HasUnknown reports whether part of a tree is unknown.
func HasUnknown(v Value) bool { return AnyLeaf(v, Is[Unknown]) }

// Gap stands for an unknown part while a text passes through code that takes only strings, such as a YAML encoder.
// It is random, so no user's text can hold it, and YAML neither quotes nor folds it.
var Gap = "(" + rand.Text()[:17] + ")"

// WithGaps returns the Unknown of a text that holds Gap.
func WithGaps(text string) Unknown { return Unknown{strings.Split(text, Gap)} }

// Text returns the known text, with Gap in the place of each unknown part.
func (u Unknown) Text() string { return u.join(Gap) }

// join returns the known parts with gap between them.
func (u Unknown) join(gap string) string {
	if len(u.Known) == 0 {
		return gap
	}
	return strings.Join(u.Known, gap)
}
