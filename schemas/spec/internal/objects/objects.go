// Package objects reads Kubernetes objects from text as kubectl does.
package objects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/sync/semaphore"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec/internal/limits"
)

// Document is one value of a stream.
type Document struct {
	Value        schemas.Value
	Number, Line int // both count from 1
}

// Error is a document that cannot be read. It quotes no value.
type Error struct {
	Number, Line int
	Cause, Fix   string
	Limit        *limits.Error // in the place of those two
}

var endsDocument = regexp.MustCompile(`^\s*(#.*)?(\n\s*(#.*)?)*(\n---|$)`)

const parsedAtOnce = 500_000

var parsing = semaphore.NewWeighted(parsedAtOnce)

// piece is the text of one document.
type piece struct {
	text string
	line int
}

// Parse reads a stream of YAML documents or JSON values, and leaves out the empty ones.
func Parse(text string) (docs []Document, failures []Error) {
	pieces, failure := splitJSON(text)
	isJSON := len(pieces) > 0
	if !isJSON {
		// YAML ends a line at any CR, so a separator after one must be seen, or the next document would be lost.
		pieces, failure = splitYAML(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"))
	}
	if failure != nil {
		return nil, []Error{*failure}
	}
	if len(pieces) > limits.Resources {
		limit := limits.Passed("there are more than %s documents", limits.Resources, "split them among several specs")
		return nil, []Error{{Number: len(pieces), Line: pieces[limits.Resources].line, Limit: limit}}
	}
	// All are measured before any is decoded, so that a refusal comes at once.
	var size limits.YAML
	for _, measure := range []func(string) *limits.Error{size.Count, size.Aliases} {
		for i, p := range pieces {
			if limit := measure(p.text); limit != nil {
				return nil, []Error{{Number: i + 1, Line: p.line + max(limit.Line-1, 0), Limit: limit}}
			}
		}
	}
	// Texts are parsed side by side, but only so many values at a time.
	share := int64(min(size.Values(), parsedAtOnce))
	_ = parsing.Acquire(context.Background(), share) // which never ends
	defer parsing.Release(share)
	for _, p := range pieces {
		number := len(docs) + len(failures) + 1
		switch value, failure := p.decode(isJSON); {
		case failure != nil:
			failure.Number, failure.Line = number, p.line+max(failure.Line-1, 0)
			if failures = append(failures, *failure); failure.Limit != nil {
				return nil, failures
			}
		case value != nil:
			docs = append(docs, Document{value, number, p.line})
		}
	}
	return docs, failures
}

// decode counts the line of a failure from the start of the piece.
func (p piece) decode(isJSON bool) (value schemas.Value, failure *Error) {
	var err error
	data := []byte(p.text)
	if !isJSON {
		// The strict reading also refuses a key that overrides a merged one, so it only says when to look closer.
		if data, err = yaml.YAMLToJSONStrict([]byte(p.text)); err != nil {
			if data, err = yaml.YAMLToJSON([]byte(p.text)); err == nil {
				failure = RepeatedKey(p.text)
			}
		}
	}
	var twice []error
	if err == nil && !isJSON {
		value, err = schemas.ParseJSON(data)
	} else if err == nil {
		var decoded any
		twice, err = strictjson.UnmarshalStrict(data, &decoded, strictjson.DisallowDuplicateFields)
		value = schemas.FromUnstructured(decoded)
	}
	switch limit := limits.Parsed(value, err); {
	case limit != nil:
		return nil, &Error{Line: limit.Line, Limit: limit}
	case err != nil:
		return nil, new(explain(err, p.text))
	case len(twice) > 0:
		field, _ := errors.AsType[strictjson.FieldError](twice[0]) // the library gives no other
		return nil, repeated(field.FieldPath(), 1, false)
	}
	return value, failure
}

// splitYAML stops at one piece too many.
func splitYAML(text string) (pieces []piece, failure *Error) {
	start, first, end, line := 0, 1, 0, 0
	for content := range strings.Lines(text) {
		line, end = line+1, end+len(content)
		rest, separator := strings.CutPrefix(content, "---")
		if !separator {
			continue
		}
		if rest = strings.TrimSpace(rest); rest != "" && rest[0] != '#' {
			return nil, &Error{Number: len(pieces) + 1, Line: line, Cause: "only a comment may follow the separator ---", Fix: syntaxFix}
		}
		if before := text[start : end-len(content)]; before != "" {
			pieces = append(pieces, piece{before, first})
		}
		if start, first = end, line+1; len(pieces) > limits.Resources {
			return pieces, nil
		}
	}
	if start < end {
		// kubectl ends the last line too, which a block scalar there shows.
		pieces = append(pieces, piece{strings.TrimSuffix(text[start:], "\n") + "\n", first})
	}
	return pieces, nil
}

// splitJSON gives no pieces for YAML, and stops at one too many.
func splitJSON(text string) (pieces []piece, failure *Error) {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return nil, nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	for line, counted := 1, 0; len(pieces) <= limits.Resources; {
		var raw json.RawMessage
		after := text[decoder.InputOffset():]
		start := len(text) - len(strings.TrimLeft(after, " \t\r\n"))
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		switch err := decoder.Decode(&raw); {
		case errors.Is(err, io.EOF):
			return pieces, nil
		case err == nil:
		case len(pieces) == 0, len(pieces) == 1 && endsDocument.MatchString(after):
			return nil, nil
		default: // YAML would take the first value, and drop the rest in silence
			return pieces, &Error{Number: len(pieces) + 1, Line: line, Cause: "this is not valid JSON", Fix: "correct it; `jq .` says where"}
		}
		pieces = append(pieces, piece{text[start : start+len(raw)], line})
	}
	return pieces, nil
}

// Unpack returns the items of a list of objects, at any depth, or else the value itself.
func Unpack(value schemas.Value) schemas.List {
	object, _ := value.(schemas.Map)
	kind := object.Text("kind")
	items, listed := object["items"].(schemas.List)
	isList := listed && strings.HasSuffix(kind, "List") || kind == "List" && object["items"] == nil
	if !isList {
		return schemas.List{value}
	}
	var out schemas.List
	for _, item := range items {
		// The items of a typed list, as the API returns it, leave their type out.
		if fields, ok := item.(schemas.Map); ok && kind != "List" && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = schemas.String(strings.TrimSuffix(kind, "List")), object["apiVersion"]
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
			if object, ok := at.(schemas.Map); ok {
				at = object[step]
			} else if text := schemas.Text(at); !schemas.HasPlaceholder(text) && !schemas.HasSecret(at) {
				at = nil
			}
		}
		text, isText := at.(schemas.String)
		switch {
		case schemas.HasSecret(at):
			return "", fmt.Errorf("%s %w", field, ErrSensitive)
		case schemas.HasPlaceholder(string(text)):
			return "", fmt.Errorf("%s %w", field, ErrLate)
		case at != nil && !isText:
			return "", fmt.Errorf("%s is not text", field)
		case text == "" && field != "metadata.namespace":
			return "", fmt.Errorf("%s is missing", field)
		}
		parts = append(parts, string(text))
	}
	id := parts[1]
	if group, _, ok := strings.Cut(parts[0], "/"); ok {
		id += "." + group
	}
	return id + " " + strings.TrimPrefix(parts[2]+"/"+parts[3], "/"), nil
}
