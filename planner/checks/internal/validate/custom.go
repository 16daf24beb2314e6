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

// Schema judges the objects of one version of a custom kind, with the API server's own code.
type Schema struct {
	shape  *structural.Structural
	values validation.SchemaValidator
	rules  *cel.Validator // nil if there are none
	// keepsUnknown is the old way to allow any field.
	keepsUnknown bool
}

// NewSchema returns nil for a schema that it cannot use, and an error for a version that is not served.
func NewSchema(crd tree, version string) (*Schema, error) {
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
		if served = append(served, v.Name); v.Name == version && v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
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

// Check judges a manifest as that of a new object.
func (s *Schema) Check(manifest tree) (problems []Problem) {
	object := schemas.Reveal(manifest).(tree).Unstructured()
	meta, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return []Problem{{Path: "metadata", Text: "a value has the wrong type; put those of labels and annotations in quotes"}}
	}
	if !s.keepsUnknown {
		unknown = append(unknown, pruning.PruneWithOptions(object, s.shape, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	}
	for _, path := range unknown {
		problems = append(problems, unknownField(path))
	}
	if problems != nil {
		return discreet(manifest, problems)
	}

	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.shape)
	defaulting.Default(object, s.shape)
	delete(object, "status")
	problems = problemsOf(slices.Concat(
		apivalidation.ValidateObjectMeta(meta, meta.Namespace != "", apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, object, s.values), listtype.ValidateListSetsAndMaps(nil, s.shape, object),
	))
	if problems == nil && s.rules != nil { // a rule may count on the types being right
		errs, _ := s.rules.Validate(context.Background(), nil, s.shape, object, nil, celconfig.RuntimeCELCostBudget)
		for _, problem := range problemsOf(errs) {
			problem.Fillable, problem.harmless = true, false // its message may be made of values
			problems = append(problems, problem)
		}
	}
	return discreet(manifest, problems)
}
