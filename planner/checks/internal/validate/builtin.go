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

// BuiltIn checks a manifest of one of Kubernetes' own kinds. Of any other it says nothing.
func BuiltIn(manifest tree) (problems []Problem) {
	revealed := schemas.Reveal(manifest).(tree)
	object, unknown, err := builtin.Decode(revealed)
	if err != nil {
		alone := func(value schemas.Value) tree {
			part := value.(tree)
			part["apiVersion"], part["kind"] = manifest["apiVersion"], manifest["kind"]
			return part
		}
		return discreet(manifest, misfits("", revealed, alone))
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
		problems = append(problems, repeats("", revealed, shape)...)
	}
	if problems == nil { // a misspelt field would also count as a missing one
		problems = problemsOf(append(metadataRules(object), kindRules(object)...))
	}
	return discreet(manifest, problems)
}

// misfits finds the values that have the wrong type, by decoding each alone: a decoder names only the first, and not
// always its place. within puts a value into a manifest that has nothing else.
func misfits(path string, value schemas.Value, within func(schemas.Value) tree) (problems []Problem) {
	fault := func(value schemas.Value) error {
		_, _, err := builtin.Decode(within(value))
		return err
	}
	switch value := value.(type) {
	case tree:
		if fault(tree{}) == nil {
			for name, child := range value {
				if fault(tree{name: child}) != nil {
					problems = append(problems, misfits(below(path, name), child, func(v schemas.Value) tree { return within(tree{name: v}) })...)
				}
			}
			return problems
		}
	case schemas.List:
		if fault(schemas.List{}) == nil {
			for i, child := range value {
				if fault(schemas.List{child}) != nil {
					problems = append(problems, misfits(fmt.Sprintf("%s[%d]", path, i), child, func(v schemas.Value) tree { return within(schemas.List{v}) })...)
				}
			}
			return problems
		}
	}
	return []Problem{{Path: path, Text: "must be " + expected(fault(value)), harmless: true}}
}

func expected(err error) string {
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
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return "a quantity, such as 500m or 2Gi"
	}
	return "of another type or form; `kubectl explain` says which"
}

// secondKeys are, by a list's merge key, the further field that tells its items apart, and that field's default.
var secondKeys = map[string][2]string{"containerPort": {"protocol", "TCP"}, "port": {"protocol", "TCP"}, "topologyKey": {"whenUnsatisfiable", ""}}

// repeats finds the items that share a key. `kubectl apply` lets some of them through, and a server-side apply none.
func repeats(path string, fields tree, shape strategicpatch.LookupPatchMeta) (problems []Problem) {
	for name, value := range fields {
		switch value := value.(type) {
		case tree:
			if inner, _, err := shape.LookupPatchMetadataForStruct(name); err == nil {
				problems = append(problems, repeats(below(path, name), value, inner)...)
			}
		case schemas.List:
			inner, list, err := shape.LookupPatchMetadataForSlice(name)
			if err != nil {
				continue
			}
			seen := map[string]bool{}
			for i, item := range value {
				at, id := fmt.Sprintf("%s[%d]", below(path, name), i), identify(item, list)
				if id != "" && seen[id] {
					problems = append(problems, Problem{
						Path: strings.TrimSuffix(at+"."+list.GetPatchMergeKey(), "."), Text: id + " is in this list twice; keep one of the two",
					})
				}
				seen[id] = true
				if item, ok := item.(tree); ok {
					problems = append(problems, repeats(at, item, inner)...)
				}
			}
		}
	}
	return problems
}

// identify returns "" for an item of a list that may hold the same thing twice.
func identify(item schemas.Value, list strategicpatch.PatchMeta) string {
	key := list.GetPatchMergeKey()
	fields, keyed := item.(tree)
	if !slices.Contains(list.GetPatchStrategies(), "merge") || keyed && fields[key] == nil {
		return ""
	}
	if !keyed {
		return fmt.Sprint(item)
	}
	id := fmt.Sprint(fields[key])
	if second, ok := secondKeys[key]; ok {
		value := fields.Text(second[0])
		id += "/" + cmp.Or(value, second[1])
	}
	return id
}
