// Package objects reads Kubernetes objects from text as kubectl does.
package objects

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
)

// Document is one value of a stream.
type Document struct {
	Value        schemas.Value
	Number, Line int // both count from 1
}

// Error is a document that cannot be read. Only its Cause may quote the text.
type Error struct {
	Number, Line int
	Cause        string
}

var yamlLine = regexp.MustCompile(`^yaml: line (\d+): `)

// Parse reads a stream of YAML documents or JSON values, and leaves out the empty ones.
func Parse(text string) ([]Document, []Error) {
	if docs, ok := parseJSON(text); ok {
		return docs, nil
	}
	var docs []Document
	var failures []Error
	var chunk strings.Builder
	start, line := 1, 0
	flush := func() {
		doc := Document{Number: len(docs) + len(failures) + 1, Line: start}
		data, err := yaml.YAMLToJSON([]byte(chunk.String()))
		if err == nil {
			err = strictjson.UnmarshalCaseSensitivePreserveInts(data, &doc.Value)
		}
		if err != nil {
			failure := Error{doc.Number, start, strings.TrimPrefix(err.Error(), "yaml: ")}
			if match := yamlLine.FindStringSubmatch(err.Error()); match != nil {
				offset, _ := strconv.Atoi(match[1])
				failure.Line, failure.Cause = start+offset-1, err.Error()[len(match[0]):]
			}
			failures = append(failures, failure)
		} else if doc.Value != nil {
			docs = append(docs, doc)
		}
		chunk.Reset()
		start = line + 1
	}
	for content := range strings.Lines(text) {
		line++
		rest, separator := strings.CutPrefix(content, "---")
		if !separator {
			chunk.WriteString(content)
			continue
		}
		if rest = strings.TrimSpace(rest); rest != "" && rest[0] != '#' {
			return nil, append(failures, Error{len(docs) + len(failures) + 1, line, "only a comment may follow the separator ---"})
		}
		flush()
	}
	flush()
	return docs, failures
}

func parseJSON(text string) (docs []Document, ok bool) {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return nil, false
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	for line, counted := 1, 0; ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return docs, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(raw)
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		doc := Document{Number: len(docs) + 1, Line: line}
		if strictjson.UnmarshalCaseSensitivePreserveInts(raw, &doc.Value) != nil {
			return nil, false
		}
		docs = append(docs, doc)
	}
}

// Unpack returns the items of a list of objects, at any depth, or else the value itself.
func Unpack(value schemas.Value) []schemas.Value {
	object, _ := value.(map[string]schemas.Value)
	kind, _ := object["kind"].(string)
	items, listed := object["items"].([]schemas.Value)
	isList := listed && strings.HasSuffix(kind, "List") || kind == "List" && object["items"] == nil
	if !isList {
		return []schemas.Value{value}
	}
	var out []schemas.Value
	for _, item := range items {
		// The items of a typed list, as the API returns it, leave their type out.
		if fields, ok := item.(map[string]schemas.Value); ok && kind != "List" && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = strings.TrimSuffix(kind, "List"), object["apiVersion"]
		}
		out = append(out, Unpack(item)...)
	}
	return out
}

// Errors of Identify, worded to follow the name of a field.
var (
	ErrLate      = errors.New("is not known until apply")
	ErrSensitive = errors.New("is sensitive")
)

// Identify returns a text that is the same for two objects only if they are one object of the cluster.
func Identify(value schemas.Value) (string, error) {
	var parts []string
	for _, field := range []string{"apiVersion", "kind", "metadata.namespace", "metadata.name"} {
		at := value
		for step := range strings.SplitSeq(field, ".") {
			if object, ok := at.(map[string]schemas.Value); ok {
				at = object[step]
			} else if text, _ := at.(string); !schemas.Deferred(text) && !schemas.HasSecret(at) {
				at = nil
			}
		}
		text, isText := at.(string)
		switch {
		case schemas.HasSecret(at):
			return "", fmt.Errorf("%s %w", field, ErrSensitive)
		case schemas.Deferred(text):
			return "", fmt.Errorf("%s %w", field, ErrLate)
		case at != nil && !isText:
			return "", fmt.Errorf("%s is not text", field)
		case text == "" && field != "metadata.namespace":
			return "", fmt.Errorf("%s is missing", field)
		}
		parts = append(parts, text)
	}
	id := parts[1]
	if group, _, ok := strings.Cut(parts[0], "/"); ok {
		id += "." + group
	}
	return id + " " + strings.TrimPrefix(parts[2]+"/"+parts[3], "/"), nil
}
