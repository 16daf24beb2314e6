package spec

// Drift configures the drift command.
type Drift struct {
	// Ignore holds patterns of the form OBJECT or OBJECT:FIELD.
	Ignore []string
}

var readerMember = matching(`(serviceAccount|user|group):[^@\s]+@[^@\s]+|principal(Set)?://\S+`, "an IAM member",
	`write it like "serviceAccount:ci@acme.iam.gserviceaccount.com" or "group:sre@example.com"`)

func driftSchema() *schema {
	return &schema{
		name: "drift", single: true, doc: "what `slipway drift` leaves out. It has no effect on a plan",
		attributes: []attribute{
			{name: "ignore", typ: textList, rule: notEmpty, doc: "patterns of the form `OBJECT` or `OBJECT:FIELD`, in which `*` is any text"},
		},
		build: func(l *loader, b *body) { l.spec.Drift.Ignore = b.list("ignore") },
	}
}
