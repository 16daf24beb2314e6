package objects

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	syntaxFix = "correct the YAML there; jsonencode() quotes a value that a template puts in"
	quoteFix  = "put the value in quotes"
)

// The scanner's and the parser's errors have this form, and quote nothing.
var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?([a-zA-Z0-9 ,%!'<>:?{}\[\]-]+)$`)

// explain rewords the YAML library's error. A document that cannot be read may be a Secret, so none of it is quoted.
func explain(err error, text string) Error {
	message := err.Error()
	at := func(pattern string) int {
		found := regexp.MustCompile(pattern).FindStringIndex(text)
		if found == nil {
			return 1
		}
		return 1 + strings.Count(text[:found[1]], "\n")
	}
	switch match := syntaxError.FindStringSubmatch(message); {
	case strings.Contains(message, "anchor '"):
		_, name, _ := strings.Cut(message, "anchor '")
		name, _, _ = strings.Cut(name, "'")
		return Error{Line: at(`\*` + regexp.QuoteMeta(name)), Cause: "a value that starts with * is an alias, and this one has no anchor to stand for", Fix: quoteFix}
	case strings.Contains(message, "map key"):
		return Error{Line: at(`\{\s*\{`), Cause: "a key is not plain text, as where a value is in double braces", Fix: quoteFix}
	case strings.Contains(message, "!!"):
		return Error{Line: at(`!!`), Cause: "a value does not fit its !! tag", Fix: quoteFix}
	case match != nil:
		line, _ := strconv.Atoi(match[1])
		return Error{Line: max(line, 1), Cause: match[2], Fix: syntaxFix}
	}
	return Error{Line: 1, Cause: "it has a value that JSON cannot hold", Fix: quoteFix}
}

// RepeatedKey finds the first key that one map of a document has twice. A key may override one that << merges in.
func RepeatedKey(text string) *Error {
	var root yaml.Node
	if yaml.Unmarshal([]byte(text), &root) != nil {
		return nil
	}
	var walk func(node *yaml.Node, top bool) *Error
	walk = func(node *yaml.Node, top bool) *Error {
		seen := map[string]bool{}
		for i, child := range node.Content {
			if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Value != "<<" {
				if seen[child.Value] {
					return repeated(child.Value, child.Line, top)
				}
				seen[child.Value] = true
			}
			if failure := walk(child, node.Kind == yaml.DocumentNode); failure != nil {
				return failure
			}
		}
		return nil
	}
	return walk(&root, false)
}

func repeated(key string, line int, top bool) *Error {
	failure := &Error{Line: line, Cause: fmt.Sprintf("the key %q is repeated, so one of its values would be lost", key), Fix: "keep one of the two"}
	if top && (key == "apiVersion" || key == "kind" || key == "metadata") {
		failure.Fix = "if another object starts here, put a line with --- before it"
	}
	return failure
}
