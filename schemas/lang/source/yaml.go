package source

import (
	"regexp"

	"go.yaml.in/yaml/v3"
)

var secretKind = regexp.MustCompile(`(?i)\bstringData\b|\bkind\W+Secrets?\b`)

// MentionsSecret reports whether a text, which need not be valid, may spell out a Kubernetes Secret.
func MentionsSecret(text string) bool { return secretKind.MatchString(text) }

// RepeatedKey is the second use of a key in one YAML map.
type RepeatedKey struct {
	Key  string
	Line int
	// TopLevel says that the map is the document itself.
	TopLevel bool
}

// FindRepeatedKey returns the first repeated key of a YAML document, or nil. A key may override one that << merges in.
func FindRepeatedKey(document string) *RepeatedKey {
	var root yaml.Node
	if yaml.Unmarshal([]byte(document), &root) != nil {
		return nil
	}
	return repeatedKeyIn(&root, false)
}

func repeatedKeyIn(node *yaml.Node, topLevel bool) *RepeatedKey {
	seen := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Value != "<<" {
			if seen[child.Value] {
				return &RepeatedKey{child.Value, child.Line, topLevel}
			}
			seen[child.Value] = true
		}
		if found := repeatedKeyIn(child, node.Kind == yaml.DocumentNode); found != nil {
			return found
		}
	}
	return nil
}
