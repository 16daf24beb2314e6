package manifests

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas/lang/limits"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// failure says why a document cannot be read. It quotes no value, since the document may be a Secret.
type failure struct {
	number, line int
	cause, fix   string
	overLimit    bool
}

const (
	syntaxFix = "correct the YAML there; jsonencode() quotes a value that a template puts in"
	quoteFix  = "put the value in quotes"
)

func limitFailure(err *limits.Error) *failure {
	return &failure{line: err.Line, cause: err.What, fix: err.Fix, overLimit: true}
}

// The errors of the YAML scanner and parser have this form, and quote nothing.
var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?([a-zA-Z0-9 ,%!'<>:?{}\[\]-]+)$`)

// syntaxFailure rewords the YAML library's error.
func syntaxFailure(err error, text string) *failure {
	message := err.Error()
	// These errors have no line, so the failure takes that of the pattern's first match.
	needsQuotes := func(pattern, cause string) *failure {
		f := &failure{line: 1, cause: cause, fix: quoteFix}
		if found := regexp.MustCompile(pattern).FindStringIndex(text); found != nil {
			f.line += strings.Count(text[:found[1]], "\n")
		}
		return f
	}
	switch match := syntaxError.FindStringSubmatch(message); {
	case strings.Contains(message, "anchor '"):
		_, name, _ := strings.Cut(message, "anchor '")
		name, _, _ = strings.Cut(name, "'")
		return needsQuotes(`\*`+regexp.QuoteMeta(name),
			"a value that starts with * is an alias, and this one has no anchor to stand for")
	case strings.Contains(message, "map key"):
		return needsQuotes(`\{\s*\{`, "a key is not plain text, as where a value is in double braces")
	case strings.Contains(message, "!!"):
		return needsQuotes(`!!`, "a value does not fit its !! tag")
	case match != nil:
		line, _ := strconv.Atoi(match[1])
		return &failure{line: max(line, 1), cause: match[2], fix: syntaxFix}
	}
	return &failure{line: 1, cause: "it has a value that JSON cannot hold", fix: quoteFix}
}

// repeatedKeyFailure returns nil for nil.
func repeatedKeyFailure(r *source.RepeatedKey) *failure {
	if r == nil {
		return nil
	}
	cause := fmt.Sprintf("the key %q is repeated, so one of its values would be lost", r.Key)
	if r.TopLevel && (r.Key == "apiVersion" || r.Key == "kind" || r.Key == "metadata") {
		return &failure{line: r.Line, cause: cause, fix: "if another object starts here, put a line with --- before it"}
	}
	return &failure{line: r.Line, cause: cause, fix: "keep one of the two"}
}
