package helm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// Schema is what the files values.schema.json say of the values.
type Schema struct {
	Violations []Violation
	// Unchecked says why some schema could not be used.
	Unchecked []string
}

// Violation is a value that the schema refuses. Cause may quote it.
type Violation struct{ Path, Cause string }

// checkSchemas checks the values of a chart and of each subchart.
func checkSchemas(c *chart.Chart, values map[string]any, prefix string) (found Schema) {
	if len(c.Schema) > 0 {
		err := validate(c.Schema, values)
		if refusal, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			found.Violations = violations(refusal, prefix)
		} else if err != nil {
			found.Unchecked = []string{fmt.Sprintf("the values.schema.json of %s cannot be used: %v", c.Name(), err)}
		}
	}
	for _, sub := range c.Dependencies() {
		own, _ := values[sub.Name()].(map[string]any)
		more := checkSchemas(sub, own, prefix+sub.Name()+".")
		found.Violations = append(found.Violations, more.Violations...)
		found.Unchecked = append(found.Unchecked, more.Unchecked...)
	}
	return found
}

func validate(schema []byte, values map[string]any) error {
	const name = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(name, document); err != nil {
		return err
	}
	compiled, err := compiler.Compile(name)
	if err != nil {
		return errors.New(err.Error()) // it may wrap a ValidationError, of the schema itself
	}
	// The library takes only the types that JSON gives.
	data, err := json.Marshal(values)
	if err != nil {
		return err
	}
	plain, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return compiled.Validate(plain)
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.New("it lies outside the chart") }

func violations(refusal *jsonschema.ValidationError, prefix string) (found []Violation) {
	for _, cause := range refusal.Causes {
		found = append(found, violations(cause, prefix)...)
	}
	if len(refusal.Causes) == 0 {
		_, cause, _ := strings.Cut(refusal.Error(), "': ")
		found = []Violation{{strings.TrimSuffix(prefix+strings.Join(refusal.InstanceLocation, "."), "."), cause}}
	}
	return found
}
