package preflight

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var versionLine = regexp.MustCompile(`(?m)^KUBERNETES_VERSION: 'v(1\.(\d+)\.(\d+))'$`)

type version struct {
	text         string
	minor, patch int
}

func versionOf(attrs schemas.Attrs) (v version, found bool) {
	match := versionLine.FindStringSubmatch(metadataOf(attrs)["kube-env"])
	if match == nil {
		return v, false
	}
	v.text = match[1]
	v.minor, _ = strconv.Atoi(match[2]) // they are digits
	v.patch, _ = strconv.Atoi(match[3])
	return v, true
}

// skew goes by state, since etcd's data outlives a machine that was deleted.
func skew(plan *planner.Plan, records []schemas.Record) (findings []Finding) {
	for _, c := range plan.Changes {
		if !makes(c) || c.Kind != kinds.InstanceKind || c.Block != planner.ControlPlaneBlock {
			continue
		}
		to, wanted := versionOf(c.After)
		for _, record := range records {
			// A member whose creation was never seen through has written nothing that a version could depend on.
			if record.Address.Type != kinds.InstanceKind.Type || record.Block != planner.ControlPlaneBlock || record.Attrs.Text("uid") == "" {
				continue
			}
			switch from, recorded := versionOf(record.Attrs); {
			case !wanted || !recorded:
			case to.minor > from.minor+1:
				findings = append(findings, failure(schemas.VersionSkew,
					"the control plane is at %s, and %s skips a minor version: apply a 1.%d first", from.text, to.text, from.minor+1))
			case slices.Compare([]int{to.minor, to.patch}, []int{from.minor, from.patch}) < 0:
				findings = append(findings, failure(schemas.VersionSkew,
					"the control plane is at %s, and %s goes back: set kubernetes_version to %[1]s or later", from.text, to.text))
			}
		}
	}
	return findings
}
