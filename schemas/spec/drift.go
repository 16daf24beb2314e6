package spec

import "github.com/slipway-dev/slipway/schemas/lang"

// Drift configures the drift command.
type Drift struct {
	// Ignore holds patterns of the form OBJECT or OBJECT:FIELD.
	Ignore []string
}

var readerPrincipal = matching(`(serviceAccount|user|group):[^@\s]+@[^@\s]+|principal(Set)?://\S+`, "an IAM member",
	`write it like "serviceAccount:ci@acme.iam.gserviceaccount.com" or "group:sre@example.com"`)

func driftSchema() *lang.Schema {
	return &lang.Schema{
		Name: "drift", Single: true, Shared: true, Private: true,
		Doc: "what `slipway drift` leaves out. It has no effect on a plan",
		Attributes: []lang.Attribute{
			{Name: "ignore", Type: lang.TextList, Rule: notEmpty,
				Doc: "patterns of the form `OBJECT` or `OBJECT:FIELD`, in which `*` is any text"},
		},
	}
}

func buildDrift(d *draft, b *lang.Block) { d.spec.Drift.Ignore = b.Texts("ignore") }
