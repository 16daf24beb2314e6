package limits

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/schemas"
)

// JSON measures a text for a parser that has no limits of its own. The text need not be valid.
func JSON(text string) *Error {
	var depth, values int
	for i, line, inString := 0, 1, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			line++
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '[' || c == '{':
			if c == '{' {
				values += 2 // a map takes as much memory as several values
			}
			if depth, values = depth+1, values+1; depth > maxDepth {
				return tooDeep().onLine(line)
			}
		case c == ']' || c == '}':
			depth--
		case c == ',':
			values++
		}
	}
	if values > maxValues {
		return tooLarge()
	}
	return nil
}

// YAML measures the documents of one text. They share the limits on values and on the expansion of aliases.
type YAML struct{ values, aliased int }

// Document measures a document without expanding its aliases. One that is not valid is left for its parser to refuse.
func (y *YAML) Document(document string) *Error {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(document), &root); err != nil {
		return Parsed(nil, err)
	}
	return y.walk(&root, 0, nil)
}

// walk follows an alias each time it is used. Every such visit counts, so the limit soon ends the walk.
func (y *YAML) walk(node *yaml.Node, depth int, alias *yaml.Node) *Error {
	line := node.Line
	if alias != nil {
		line = alias.Line
		y.aliased += 1 + len(node.Value)/bytesPerValue
	} else if node.Kind == yaml.AliasNode {
		alias = node
	}
	switch {
	case y.aliased > maxAliased:
		return Exceeded("aliases stand for more than %s values", maxAliased,
			"use fewer aliases; every 16 bytes of text count as a value").onLine(line)
	case node.Kind == yaml.AliasNode:
		return y.walk(node.Alias, depth, alias)
	case depth > maxDepth && node.Kind != yaml.ScalarNode:
		return tooDeep().onLine(line)
	}
	for _, child := range node.Content {
		if err := y.walk(child, depth+1, alias); err != nil {
			return err
		}
	}
	return nil
}

// Parsed refuses a document that is nested too deep, judging by a parser's result and error.
func Parsed(tree schemas.Value, err error) *Error {
	if err != nil && strings.Contains(err.Error(), "exceeded max depth") || deeper(tree, maxDepth) {
		return tooDeep()
	}
	return nil
}

func deeper(tree schemas.Value, than int) bool {
	switch tree := tree.(type) {
	case schemas.Map:
		for _, child := range tree {
			if deeper(child, than-1) {
				return true
			}
		}
	case schemas.List:
		for _, child := range tree {
			if deeper(child, than-1) {
				return true
			}
		}
	default:
		return false
	}
	return than < 1
}
