package validate

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	strictjson "sigs.k8s.io/json"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
)

// BuiltIn checks a manifest of one of Kubernetes' own kinds. It finds no problem in any other kind.
func BuiltIn(manifest schemas.Map) (problems []Problem) {
	revealed := schemas.Reveal(manifest).(schemas.Map)
	object, unknown, err := builtin.Decode(revealed)
	if err != nil {
		alone := func(value schemas.Value) schemas.Map {
			part := value.(schemas.Map)
			part["apiVersion"], part["kind"] = manifest["apiVersion"], manifest["kind"]
			return part
		}
		return hideSensitive(manifest, typeErrors("", revealed, alone))
	}
	if object == nil {
		return nil
	}
	for _, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok {
			problems = append(problems, unknownField(field.FieldPath()))
		}
	}
	if shape, err := strategicpatch.NewPatchMetaFromStruct(object); err == nil {
		problems = append(problems, duplicates("", revealed, shape)...)
	}
	if problems == nil { // a misspelt field would also count as a missing one
		problems = problemsOf(append(metadataRules(object), kindRules(object)...))
	}
	return hideSensitive(manifest, problems)
}

// typeErrors finds the values that have the wrong type. It decodes each one alone, since a decoder reports only the
// first, and not always its path. within returns a manifest that holds only the given value, at this path.
func typeErrors(path string, value schemas.Value, within func(schemas.Value) schemas.Map) (problems []Problem) {
	fault := func(value schemas.Value) error {
		_, _, err := builtin.Decode(within(value))
		return err
	}
	switch value := value.(type) {
	case schemas.Map:
		if fault(schemas.Map{}) == nil {
			for name, child := range value {
				if fault(schemas.Map{name: child}) != nil {
					alone := func(v schemas.Value) schemas.Map { return within(schemas.Map{name: v}) }
					problems = append(problems, typeErrors(childPath(path, name), child, alone)...)
				}
			}
			return problems
		}
	case schemas.List:
		if fault(schemas.List{}) == nil {
			for i, child := range value {
				if fault(schemas.List{child}) != nil {
					alone := func(v schemas.Value) schemas.Map { return within(schemas.List{v}) }
					problems = append(problems, typeErrors(fmt.Sprintf("%s[%d]", path, i), child, alone)...)
				}
			}
			return problems
		}
	}
	return []Problem{{Path: path, Text: "must be " + expectedType(fault(value)), quotesNoValue: true}}
}

func expectedType(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		switch mismatch.Type.Kind() {
		case reflect.String:
			return "text; put it in quotes"
		case reflect.Bool:
			return "true or false, without quotes"
		case reflect.Int32, reflect.Int64:
			return fmt.Sprintf("a whole number of at most %d bits, without quotes", mismatch.Type.Bits())
		case reflect.Map, reflect.Struct:
			return "a map"
		case reflect.Slice:
			if mismatch.Type.Elem().Kind() == reflect.Uint8 {
				return "text in base64"
			}
			return "a list"
		}
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return "text in base64"
	}
	if errors.Is(err, resource.ErrFormatWrong) ||
		errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return "a quantity, such as 500m or 2Gi"
	}
	return "of another type or form; `kubectl explain` says which"
}

// secondKeys maps a list's merge key to the second field that tells its items apart, and that field's default.
var secondKeys = map[string][2]string{
	"containerPort": {"protocol", "TCP"}, "port": {"protocol", "TCP"}, "topologyKey": {"whenUnsatisfiable", ""},
}

// duplicates finds the items of a list that share a merge key. `kubectl apply` accepts some of them, but a server-side
// apply accepts none.
func duplicates(path string, fields schemas.Map, shape strategicpatch.LookupPatchMeta) (problems []Problem) {
	for name, value := range fields {
		switch value := value.(type) {
		case schemas.Map:
			if inner, _, err := shape.LookupPatchMetadataForStruct(name); err == nil {
				problems = append(problems, duplicates(childPath(path, name), value, inner)...)
			}
		case schemas.List:
			inner, list, err := shape.LookupPatchMetadataForSlice(name)
			if err != nil {
				continue
			}
			seen := map[string]bool{}
			for i, item := range value {
				at, id := fmt.Sprintf("%s[%d]", childPath(path, name), i), mergeKeyOf(item, list)
				if id != "" && seen[id] {
					problems = append(problems, Problem{
						Path: strings.TrimSuffix(at+"."+list.GetPatchMergeKey(), "."),
						Text: id + " is in this list twice; keep one of the two",
					})
				}
				seen[id] = true
				if item, ok := item.(schemas.Map); ok {
					problems = append(problems, duplicates(at, item, inner)...)
				}
			}
		}
	}
	return problems
}

// mergeKeyOf returns what identifies an item in its list, or "" if the list may hold the same item twice.
func mergeKeyOf(item schemas.Value, list strategicpatch.PatchMeta) string {
	key := list.GetPatchMergeKey()
	fields, keyed := item.(schemas.Map)
	if !slices.Contains(list.GetPatchStrategies(), "merge") || keyed && fields[key] == nil {
		return ""
	}
	if !keyed {
		return fmt.Sprint(item)
	}
	id := fmt.Sprint(fields[key])
	if second, ok := secondKeys[key]; ok {
		id += "/" + cmp.Or(fields.Text(second[0]), second[1])
	}
	return id
}
