package manifests

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

func parse(text string) ([]parsedDocument, []failure) {
	parsed := newParser().parse(text)
	return parsed.docs, parsed.failures
}

// kubectl reads a stream with kubectl's own decoder.
func kubectl(text string) (values schemas.List, err error) {
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096); ; {
		var raw json.RawMessage
		var value schemas.Value
		if err = decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return values, nil
		} else if err == nil && len(raw) > 0 {
			err = strictjson.UnmarshalCaseSensitivePreserveInts(raw, &value)
		}
		if err != nil {
			return nil, err
		} else if _, isObject := value.(schemas.Map); value != nil && !isObject {
			return nil, errors.New("kubectl takes only objects")
		} else if value != nil {
			values = append(values, value)
		}
	}
}

func TestADamagedValueOfAJSONStreamIsNotDropped(t *testing.T) {
	if docs, failures := parse("{\"a\": 1}\n\n{\"b\": 2,}\n"); docs != nil ||
		len(failures) != 1 || failures[0].number != 2 || failures[0].line != 3 {
		t.Errorf("got %v and %v", docs, failures)
	}
}

func TestNoDocumentIsLostBehindACarriageReturn(t *testing.T) {
	if docs, failures := parse("a: 1\r---\rb: 2\n"); len(docs) != 2 || failures != nil {
		t.Errorf("got %v and %v", docs, failures)
	}
}

// FuzzParse checks that a stream which both accept means the same as it does to kubectl.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"---\n# nothing\n---\na: yes\nb: 0644\n--- # next\n\n---\nc: 1e3\n---", "a: |\n  no final newline",
		"a: |+\n  kept\n\n---\nb: >\n  folded\n",
		"\ufeffa: |\r\n  é\r\n", "a: &a {b: 1}\nc: {<<: *a, b: 2}\n1: ~\non: 2001-01-01",
		`{"a": 9007199254740993} {"b": [1.0]}`, "{a: 1}\n---\n{\"b\": 2}",
		"{}\n---\n{} # YAML", "{}#\n{}", "a: 1\n...\n---\nb: 2\n", "kind: List\nitems:\n- {kind: AList, items: [{}]}\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := source.Text(data)
		// kubectl loses a document behind a lone CR, and takes ---# for a separator only after the first line.
		if err != nil || strings.Contains(text, "\r") || strings.Contains(text, "---#") {
			return
		}
		docs, failures := parse(text)
		if len(failures) > 0 {
			return
		}
		got := parsedText{docs: docs}.values()
		if want, err := kubectl(text); err == nil && !schemas.Equal(got, want) {
			t.Errorf("%q is read as %#v, and by kubectl as %#v", text, got, want)
		}
		for _, value := range got {
			for _, object := range unpack(value) {
				_, _ = identify(object) // it only must not panic
			}
		}
	})
}
