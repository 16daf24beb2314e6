package engine_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func TestASensitiveOutputComesFromTheSpecAndOnlyOnRequest(t *testing.T) {
	w := newWorld(t, demo, `
variable "password" { sensitive = true }
output "greeting" { value = "hello" }
output "password" {
  value     = var.password
  sensitive = true
}`)
	w.options.Vars = []spec.Var{{Assignment: "password=hunter2"}}
	w.must(w.apply(approved))
	shown := w.ui.text.String()
	stored, err := w.state().Encode()
	w.must(err)
	w.equal(strings.Contains(shown+string(stored), "hunter2"), false)

	outputs, err := w.session().Outputs(w.Context(), []string{"password"}, true)
	w.must(err)
	w.equal([]any{len(outputs), schemas.Reveal(outputs["password"])}, []any{1, schemas.String("hunter2")})
	w.fails(errorOf(w.session().Outputs(w.Context(), []string{"nothing"}, true)), `only ["greeting" "password"]`)

	w.options.Vars = nil
	outputs, err = w.session().Outputs(w.Context(), nil, false)
	w.must(err)
	w.equal([]any{outputs.Text("greeting"), schemas.HasSecret(outputs["password"])}, []any{"hello", true})
	w.invalid(errorOf(w.session().Outputs(w.Context(), nil, true)), "password")
}
