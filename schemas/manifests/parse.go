package manifests

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/sync/semaphore"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// parser reads texts as kubectl does. Goroutines that share one parse at most parsedAtOnce values at a time, which
// bounds their memory.
type parser struct {
	values *semaphore.Weighted
	// lastKeyWins accepts a repeated key, as Helm does.
	lastKeyWins bool
}

const parsedAtOnce = 500_000

func newParser() parser { return parser{values: semaphore.NewWeighted(parsedAtOnce)} }

// parsedText holds the documents of a text that could be read, and the failures of the others.
type parsedText struct {
	docs     []parsedDocument
	failures []failure
}

type parsedDocument struct {
	value        schemas.Value
	number, line int // both count from 1
}

func (t parsedText) values() schemas.List {
	values := make(schemas.List, len(t.docs))
	for i, doc := range t.docs {
		values[i] = doc.value
	}
	return values
}

// piece is the text of one document, and the line that it starts on.
type piece struct {
	text string
	line int
}

// place sets a failure's document, and makes its line count from the start of the whole text.
func (p piece) place(f *failure, number int) failure {
	f.number, f.line = number, p.line+max(f.line-1, 0)
	return *f
}

// parse reads a stream of YAML documents or JSON values, and leaves out the empty ones.
func (p parser) parse(text string) (parsed parsedText) {
	only := func(f failure) parsedText { return parsedText{failures: []failure{f}} }
	pieces, f := splitJSON(text)
	isJSON := len(pieces) > 0
	if !isJSON {
		// YAML ends a line at any CR, so a separator after one must be seen, or the next document would be lost.
		pieces, f = splitYAML(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"))
	}
	if f != nil {
		return only(*f)
	}
	if len(pieces) > limits.Resources {
		err := limits.Exceeded("there are more than %s documents", limits.Resources, "split them among several specs")
		return only(pieces[limits.Resources].place(limitFailure(err), len(pieces)))
	}
	// Measure all before decoding any, so that a refusal comes at once.
	var size limits.YAML
	for _, measure := range []func(string) *limits.Error{size.Count, size.Aliases} {
		for i, piece := range pieces {
			if err := measure(piece.text); err != nil {
				return only(piece.place(limitFailure(err), i+1))
			}
		}
	}
	share := int64(min(size.Values(), parsedAtOnce))
	_ = p.values.Acquire(context.Background(), share) // it fails only if the context ends
	defer p.values.Release(share)
	for _, piece := range pieces {
		number := len(parsed.docs) + len(parsed.failures) + 1
		switch value, f := piece.decode(isJSON, p.lastKeyWins); {
		case f != nil:
			if parsed.failures = append(parsed.failures, piece.place(f, number)); f.overLimit {
				return parsedText{failures: parsed.failures}
			}
		case value != nil:
			parsed.docs = append(parsed.docs, parsedDocument{value, number, piece.line})
		}
	}
	return parsed
}

// decode counts the line of a failure from the start of the piece.
func (p piece) decode(isJSON, lastKeyWins bool) (value schemas.Value, f *failure) {
	var err error
	var repeats []error
	if isJSON {
		var decoded any
		repeats, err = strictjson.UnmarshalStrict([]byte(p.text), &decoded, strictjson.DisallowDuplicateFields)
		value = schemas.FromUnstructured(decoded)
	} else {
		// The strict reading also refuses a key that overrides a merged one, so its error only prompts a closer look.
		var data []byte
		if data, err = yaml.YAMLToJSONStrict([]byte(p.text)); err != nil {
			if data, err = yaml.YAMLToJSON([]byte(p.text)); err == nil && !lastKeyWins {
				f = repeatedKeyFailure(source.FindRepeatedKey(p.text))
			}
		}
		if err == nil {
			value, err = schemas.ParseJSON(data)
		}
	}
	switch limit := limits.Parsed(value, err); {
	case limit != nil:
		return nil, limitFailure(limit)
	case err != nil:
		return nil, syntaxFailure(err, p.text)
	case len(repeats) > 0 && !lastKeyWins:
		field, _ := errors.AsType[strictjson.FieldError](repeats[0]) // the library gives no other
		return nil, repeatedKeyFailure(&source.RepeatedKey{Key: field.FieldPath(), Line: 1})
	}
	return value, f
}

// splitYAML stops once it has one piece more than the limit.
func splitYAML(text string) (pieces []piece, f *failure) {
	start, first, end, line := 0, 1, 0, 0
	for content := range strings.Lines(text) {
		line, end = line+1, end+len(content)
		rest, separator := strings.CutPrefix(content, "---")
		if !separator {
			continue
		}
		if rest = strings.TrimSpace(rest); rest != "" && rest[0] != '#' {
			const cause = "only a comment may follow the separator ---"
			return nil, &failure{number: len(pieces) + 1, line: line, cause: cause, fix: syntaxFix}
		}
		if before := text[start : end-len(content)]; before != "" {
			pieces = append(pieces, piece{before, first})
		}
		if start, first = end, line+1; len(pieces) > limits.Resources {
			return pieces, nil
		}
	}
	if start < end {
		// kubectl adds a newline to the last line, which shows in a block scalar that ends there.
		pieces = append(pieces, piece{strings.TrimSuffix(text[start:], "\n") + "\n", first})
	}
	return pieces, nil
}

// endsDocument matches what YAML allows after a document's value: comments, and then a separator or the end.
var endsDocument = regexp.MustCompile(`^\s*(#.*)?(\n\s*(#.*)?)*(\n---|$)`)

// splitJSON gives no pieces for YAML, and stops once it has one piece more than the limit.
func splitJSON(text string) (pieces []piece, f *failure) {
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
		default: // YAML would take the first value, and silently drop the rest
			const fix = "correct it; `jq .` says where"
			return pieces, &failure{number: len(pieces) + 1, line: line, cause: "this is not valid JSON", fix: fix}
		}
		pieces = append(pieces, piece{text[start : start+len(raw)], line})
	}
	return pieces, nil
}
