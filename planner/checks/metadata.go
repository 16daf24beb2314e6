package checks

import (
	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// metadataOf returns a machine's metadata, with schemas.Gap in the place of each unknown part.
func metadataOf(attrs schemas.Attrs) map[string]string {
	values := attrs.Map("metadata")
	texts := make(map[string]string, len(values))
	for key, value := range values {
		if unknown, ok := value.(schemas.Unknown); ok && unknown.Known != nil {
			value = schemas.String(unknown.Text())
		}
		texts[key] = schemas.Text(value)
	}
	return texts
}

// checkMetadataSize checks Google's limits against the whole metadata. Loading the spec has checked only the user's
// part.
func checkMetadataSize(plan *planner.Plan) (findings []Finding) {
	const fix = "keep large content in a bucket, and have the machine fetch it"
	for _, c := range plan.Changes {
		if !writes(c) || c.Kind != kinds.InstanceKind && c.Kind != kinds.InstanceTemplateKind {
			continue
		}
		total := 0
		for key, value := range metadataOf(c.After) {
			if total += len(key) + len(value); len(value) > kinds.MaxMetadataValue {
				findings = append(findings, failure(schemas.MetadataSize,
					"the metadata %q of %s has %d bytes, and Google allows %d: %s",
					key, c.Address, len(value), kinds.MaxMetadataValue, fix))
			}
		}
		if total > kinds.MaxMetadata {
			findings = append(findings, failure(schemas.MetadataSize,
				"the metadata of %s has %d bytes in all, and Google allows %d: %s",
				c.Address, total, kinds.MaxMetadata, fix))
		}
	}
	return findings
}
