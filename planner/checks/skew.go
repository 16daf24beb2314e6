package checks

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var (
	versionLine  = regexp.MustCompile(`(?m)^KUBERNETES_VERSION: 'v(1\.(\d+)\.(\d+))'$`)
	checksumLine = regexp.MustCompile(`(?m)^SHA256_(\w+): .*$`)
)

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

// checkSkew refuses to take the control plane back a version, or past a minor version. It reads the present version
// from state, since etcd's data outlives a deleted machine.
func checkSkew(plan *planner.Plan, records []schemas.Record) (findings []Finding) {
	settled := controlPlaneOf(records).Text("version") // the last version that every control-plane machine ran
	for _, c := range plan.Changes {
		if !writes(c) || !cluster.ControlPlaneMachine(c.Address, c.Block) {
			continue
		}
		if was, is := architectureOf(c.Before), architectureOf(c.After); was != is && was != "" && is != "" {
			findings = append(findings, staleChecksums(c.Before, c.After, "the architecture", "")...)
		}
		to, wanted := versionOf(c.After)
		for _, record := range records {
			// A machine without a uid was never created in full, so it has written no data of any version.
			if !cluster.ControlPlaneMachine(record.Address, record.Block) || record.Attrs.Text("uid") == "" {
				continue
			}
			from, recorded := versionOf(record.Attrs)
			if !wanted || !recorded || from == to {
				continue
			}
			if to.text != settled {
				findings = append(findings, staleChecksums(record.Attrs, c.After, "kubernetes_version", "KUBE")...)
			}
			switch {
			case to.text == settled:
				findings = append(findings,
					warning(schemas.VersionSkew, "this undoes an unfinished upgrade to %s", from.text))
			case to.minor > from.minor+1:
				findings = append(findings, failure(schemas.VersionSkew,
					"the control plane is at %s, and %s skips a minor version: apply a 1.%d first",
					from.text, to.text, from.minor+1))
			case slices.Compare([]int{to.minor, to.patch}, []int{from.minor, from.patch}) < 0:
				findings = append(findings, failure(schemas.VersionSkew,
					"the control plane is at %s, and %s goes back: set kubernetes_version to %[1]s or later",
					from.text, to.text))
			}
		}
	}
	// etcd's version follows that of Kubernetes, so only a finding that is graver than these says something new.
	for _, etcd := range checkEtcdPath(plan, records) {
		if !slices.ContainsFunc(findings, func(f Finding) bool { return etcd.Warning || !f.Warning }) {
			findings = append(findings, etcd)
		}
	}
	return findings
}

// controlPlaneOf returns what is on record of the control plane as a whole, or nil.
func controlPlaneOf(records []schemas.Record) schemas.Attrs {
	for _, record := range records {
		if record.Address.Type == kinds.ControlPlaneKind.Type {
			return record.Attrs
		}
	}
	return nil
}

func architectureOf(machine schemas.Attrs) string {
	return kinds.SeriesOf(machine.Text("machine_type")).Architecture
}

// staleChecksums finds the pinned checksums, of the programs whose names start with prefix, that stay the same although
// the programs change. A control-plane machine would go down and then refuse its download.
func staleChecksums(before, after schemas.Attrs, changed, prefix string) (findings []Finding) {
	for _, pin := range checksumLine.FindAllStringSubmatch(metadataOf(after)["kube-env"], -1) {
		if strings.HasPrefix(pin[1], prefix) && strings.Contains(metadataOf(before)["kube-env"], pin[0]) {
			findings = append(findings, failure(schemas.VersionSkew,
				"%s changes, and the checksum of %s does not: give the new one in control_plane.downloads",
				changed, strings.ReplaceAll(strings.ToLower(pin[1]), "_", "-")))
		}
	}
	return findings
}
