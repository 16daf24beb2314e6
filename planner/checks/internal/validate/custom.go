package validate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/slipway-dev/slipway/schemas"
)

// Schema validates the objects of one version of a custom kind, with the API server's own code.
type Schema struct {
	shape  *structural.Structural
	values validation.SchemaValidator
	rules  *cel.Validator // nil if there are none
	// keepsUnknown is the deprecated spec.preserveUnknownFields, which allows any field.
	keepsUnknown bool
}

// NewSchema returns nil for a schema that it cannot use, and an error for a version that is not served.
func NewSchema(crd schemas.Map, version string) (*Schema, error) {
	var definition apiextensionsv1.CustomResourceDefinition
	data, err := json.Marshal(crd)
	if err != nil || schemas.HasUnknown(crd) || schemas.HasSecret(crd) || json.Unmarshal(data, &definition) != nil {
		return nil, nil
	}
	var served []string
	for _, v := range definition.Spec.Versions {
		if !v.Served {
			continue
		}
		served = append(served, v.Name)
		if v.Name == version && v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			return compile(v.Schema.OpenAPIV3Schema, definition.Spec.PreserveUnknownFields), nil
		}
	}
	if !slices.Contains(served, version) {
		return nil, fmt.Errorf("its CustomResourceDefinition serves the versions %v, and not %s", served, version)
	}
	return nil, nil
}

func compile(written *apiextensionsv1.JSONSchemaProps, keepsUnknown bool) *Schema {
	var props apiextensions.JSONSchemaProps
	if apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(written, &props, nil) != nil {
		return nil
	}
	shape, err := structural.NewStructural(&props)
	if err != nil || len(structural.ValidateStructural(nil, shape)) > 0 {
		return nil
	}
	values, _, err := validation.NewSchemaValidator(&props)
	if err != nil {
		return nil
	}
	return &Schema{shape, values, cel.NewValidator(shape, true, celconfig.PerCallLimit), keepsUnknown}
}

// Check validates a manifest as the server would for a new object.
func (s *Schema) Check(manifest schemas.Map) (problems []Problem) {
	object := schemas.Reveal(manifest).(schemas.Map).Unstructured()
	options := objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true}
	meta, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, options)
	if err != nil {
		const text = "a value has the wrong type; put those of labels and annotations in quotes"
		return []Problem{{Path: "metadata", Text: text}}
	}
	if !s.keepsUnknown {
		track := structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
		unknown = append(unknown, pruning.PruneWithOptions(object, s.shape, true, track)...)
	}
	for _, path := range unknown {
		problems = append(problems, unknownField(path))
	}
	if problems != nil {
		return hideSensitive(manifest, problems)
	}

	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.shape)
	defaulting.Default(object, s.shape)
	delete(object, "status")
	namespaced := meta.Namespace != ""
	problems = problemsOf(slices.Concat(
		apivalidation.ValidateObjectMeta(meta, namespaced, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, object, s.values),
		listtype.ValidateListSetsAndMaps(nil, s.shape, object),
	))
	if problems == nil && s.rules != nil { // a CEL rule may assume that the types are right
		errs, _ := s.rules.Validate(context.Background(), nil, s.shape, object, nil, celconfig.RuntimeCELCostBudget)
		for _, problem := range problemsOf(errs) {
			problem.Fillable, problem.quotesNoValue = true, false // a messageExpression may quote values
			problems = append(problems, problem)
		}
	}
	return hideSensitive(manifest, problems)
}
