package lang

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/slipway-dev/slipway/schemas/lang/internal/fold"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
)

// Format returns a file's text in the usual layout. After an error it returns the text as it is. Errors have no
// excerpts, since the file may hold the values of variables.
func Format(name, text string) (string, Diagnostics) {
	var r Reporter
	if err := new(limits.Syntax).Config(text); err != nil {
		r.fileOverLimit(name, err)
	} else if _, diags := fold.ParseConfig(text, name, hcl.InitialPos); diags.HasErrors() {
		r.Errorf(Subject(diags[0]), "%s", diags[0].Summary).Fix("correct the syntax; `slipway validate` says more")
	} else {
		text = string(hclwrite.Format([]byte(text)))
	}
	return text, r.Diagnostics
}
