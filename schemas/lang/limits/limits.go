// Package limits refuses input that would take memory without bound, before it does. docs/spec.md states the figures.
//
// Limits are counted and never timed, so a spec that loads on one machine loads on all.
package limits

import (
	"fmt"
	"strconv"
)

// SplitFix is the fix for a spec that has too much of anything.
const SplitFix = "split the spec; a cluster's manifests can have a folder of their own, with cluster.kubeconfig"

// The limits that callers apply themselves.
const (
	// Resources counts each key of a block and, for a manifest, each of its objects.
	Resources = 50_000
	// NestedBlocks counts the nested blocks of all keys together.
	NestedBlocks = 75_000
	// Names counts the blocks and locals as they are written.
	Names = 100_000
	// Modules counts each key of each module block.
	Modules = 5_000
)

const (
	maxDepth      = 100
	maxOperators  = 1_000     // in one expression
	maxTokens     = 2_000_000 // in a spec's files together
	maxBlocks     = Resources // at the top of those files
	maxAliased    = 250_000   // values that the aliases of one text stand for
	maxInDocument = 500_000   // values of YAML or JSON
	maxDigits     = 1_000
	maxSteps      = 3_000_000 // of one expression
	maxValues     = 1_000_000 // in one value, and in the documents of one text
	maxTotal      = 4_000_000 // in the values of all attributes and locals
	// bytesPerValue is how much text counts as one value.
	bytesPerValue = 16
)

// Error says which limit is exceeded.
type Error struct {
	What, Fix string
	// Line counts from 1, and is 0 if the error is not about a line.
	Line int
}

func (e *Error) Error() string { return e.What }

// Exceeded words an error. The format has one %s, for the limit.
func Exceeded(format string, limit int, fix string) *Error {
	digits := strconv.Itoa(limit)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return &Error{What: fmt.Sprintf(format, digits) + ", which is the limit", Fix: fix}
}

func (e *Error) onLine(line int) *Error {
	e.Line = line
	return e
}

func tooDeep() *Error {
	return Exceeded("this is nested more than %s levels deep", maxDepth, "flatten it")
}

func tooLarge() *Error {
	return Exceeded("a value has more than %s parts", maxValues,
		"make it smaller; every 16 bytes of text count as a part")
}

// Value checks the size of a value that is about to be made.
func Value(parts, bytes float64) *Error {
	if parts+bytes/bytesPerValue > maxValues {
		return tooLarge()
	}
	return nil
}
