package spec

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
	"github.com/slipway-dev/slipway/schemas/spec/internal/source"
)

// A plan hides the values of a Kubernetes Secret however they are written, so an error must not show them either.

// noteSecrets remembers the attributes of a block that may spell a Secret out.
func (l *loader) noteSecrets(block *hclsyntax.Block, text string) {
	if block.Type != "manifest" && block.Type != "locals" && block.Type != "variable" {
		return
	}
	if at := block.Range(); source.MentionsSecret(text[at.Start.Byte:at.End.Byte]) {
		for name, attr := range block.Body.Attributes {
			if block.Type == "locals" || slices.Contains([]string{"yaml", "object", "for_each", "default"}, name) {
				l.secrets = append(l.secrets, attr.Expr.Range())
			}
		}
	}
}

var (
	sourceWord = regexp.MustCompile(`[\pL\pN_-]{3,}`)
	reference  = regexp.MustCompile(`^(var|local|each|path|cluster|network|control_plane|node_pool|instance|firewall|certificate)\.`)
)

// censor takes out of a message the words of its subject, if that is part of a Secret. A value that lacks its quotes
// is read as a name, which errors repeat.
func (d Diagnostics) censor(at hcl.Range, message string) string {
	inside := func(r hcl.Range) bool { return r != at && r.Filename == at.Filename && r.ContainsOffset(at.Start.Byte) }
	if !slices.ContainsFunc(d.secrets, inside) {
		return message
	}
	marked := string(at.SliceBytes([]byte(d.files[at.Filename])))
	if reference.MatchString(marked) {
		return message
	}
	words := sourceWord.FindAllString(marked, -1)
	return sourceWord.ReplaceAllStringFunc(message, func(word string) string {
		if slices.Contains(words, word) {
			return "(hidden)"
		}
		return word
	})
}

// checkSecret refuses a Secret whose data is not a map of texts. A slip can turn a value into a key, so a key that is
// not valid is not quoted.
func (l *loader) checkSecret(at hcl.Range, origin string, secret schemas.Map) {
	metadata, _ := schemas.Reveal(secret["metadata"]).(schemas.Map)
	shape := keysOnly(secret)
	shape["apiVersion"], shape["kind"], shape["metadata"] = schemas.String("v1"), schemas.String("Secret"), keysOnly(metadata)
	delete(shape, "status")
	if _, unknown, _ := builtin.Decode(shape); slices.ContainsFunc(unknown, func(err error) bool { return !misspelt.MatchString(err.Error()) }) {
		l.errorf(at, "%s: the Secret has an unknown field (it is hidden, since it may be part of a value)", origin).
			fix("check the indentation, and the spelling of type, data, stringData and what is in metadata")
	}
	for _, name := range []string{"labels", "annotations"} {
		entries := metadata.Map(name)
		if slices.ContainsFunc(slices.Collect(maps.Keys(entries)), func(key string) bool { return len(validation.IsQualifiedName(strings.ToLower(key))) > 0 }) {
			l.errorf(at, "%s: a key of metadata.%s is not valid (it is hidden, since it may hold a value)", origin, name).
				fix("write each entry as KEY: VALUE, with a space after the colon")
		}
	}
	for _, name := range []string{"data", "stringData"} {
		value := schemas.Reveal(secret[name])
		entries, isMap := value.(schemas.Map)
		if text := schemas.Text(value); !isMap && value != nil && !schemas.HasPlaceholder(text) {
			l.errorf(at, "%s: %s is not a map", origin, name).fix("write each entry as KEY: VALUE, with a space after the colon")
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			text, isText := entries[key].(schemas.String)
			switch {
			case len(validation.IsConfigMapKey(key)) > 0:
				l.errorf(at, "%s: a key of %s is not valid (it is hidden, since it may hold a value)", origin, name).
					fix("use only letters, digits, -, _ and . in a key, and put a space after its colon")
			case !isText && entries[key] != nil:
				l.errorf(at, "%s: %s.%s is not text", origin, name, key).fix("put the value in quotes")
			case name == "data" && !schemas.HasPlaceholder(string(text)) && !isBase64(string(text)):
				l.errorf(at, "%s: data.%s is not base64", origin, key).fix("encode it, or move it to stringData")
			}
		}
	}
}

// misspelt finds the unknown fields that are safe to name, which the plan's own checks then do.
var misspelt = regexp.MustCompile(`(?i)"(metadata\.)?(string_?datas?|datas?|type|immutable|spec|name|namespace|labels?|annotations?)"$`)

func keysOnly(fields schemas.Map) schemas.Map {
	keys := make(schemas.Map, len(fields))
	for key := range fields {
		keys[key] = nil
	}
	return keys
}

func isBase64(text string) bool {
	_, err := base64.StdEncoding.DecodeString(text)
	return err == nil
}
