package checks

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/schemas/node"
)

var etcdTagLine = regexp.MustCompile(`(?m)^    imageTag: "?([^"\n]+)"?$`)

// etcdOf returns the etcd that a control-plane machine is told to run. It is false if its tag names no release.
func etcdOf(machine schemas.Attrs) (minors.Etcd, bool) {
	if match := etcdTagLine.FindStringSubmatch(metadataOf(machine)[node.KubeadmKey]); match != nil {
		return minors.EtcdOf(match[1])
	}
	kubernetes, found := versionOf(machine)
	release, _ := minors.EtcdOf(minors.Of(kubernetes.text).KubeadmEtcd)
	return release, found
}

// settledEtcd returns the last etcd that every member is known to have run.
func settledEtcd(records []schemas.Record) (settled minors.Etcd, known bool) {
	plane := controlPlaneOf(records)
	if tag := plane.Text("etcd_image_tag"); tag != "" || plane.Text("version") == "" {
		return minors.EtcdOf(tag)
	}
	// With no tag on record, the oldest machine tells, unless it has been given a newer version of Kubernetes too.
	for _, record := range records {
		kubernetes, _ := versionOf(record.Attrs)
		release, ok := etcdOf(record.Attrs)
		if ok && cluster.ControlPlaneMachine(record.Address, record.Block) &&
			kubernetes.text == plane.Text("version") &&
			(!known || cmp.Or(release.Minor-settled.Minor, release.Patch-settled.Patch) < 0) {
			settled, known = release, true
		}
	}
	if !known {
		return minors.EtcdOf(minors.Of(plane.Text("version")).KubeadmEtcd)
	}
	return settled, true
}

// checkEtcdPath holds etcd to its own upgrade path: a minor at a time, from a late enough patch, and never back.
func checkEtcdPath(plan *planner.Plan, records []schemas.Record) []Finding {
	for _, c := range plan.Changes {
		if !writes(c) || !cluster.ControlPlaneMachine(c.Address, c.Block) {
			continue
		}
		from, known := settledEtcd(records)
		switch to, ok := etcdOf(c.After); {
		case !known || !ok:
		case to.Minor > from.Minor && hasBegun(records, to.Minor): // it is too late to stop
		case to.Minor < from.Minor:
			return []Finding{failure(schemas.VersionSkew,
				"etcd is at %s, and cannot go back to %s: set control_plane.etcd_image_tag to a 3.%d",
				from, to, from.Minor)}
		case to.Minor == from.Minor && hasBegun(records, from.Minor+1):
			return []Finding{undoneEtcd(records, from.Minor+1)}
		case to.Minor > from.Minor+1:
			return []Finding{failure(schemas.VersionSkew,
				"etcd is at %s, and %s skips a minor version: apply with control_plane.etcd_image_tag at a 3.%d first",
				from, to, from.Minor+1)}
		case to.Minor > from.Minor && from.Patch < from.Floor().Patch:
			row, _ := minors.ShipsEtcd(from.Minor)
			return []Finding{failure(schemas.VersionSkew,
				"etcd is at %s, and must run %s or later before %s: first apply the present kubernetes_version with "+
					"control_plane.etcd_image_tag = %q, and then remove that", from, from.Floor(), to, row.Etcd)}
		}
	}
	return nil
}

// undoneEtcd judges the way back from a minor of etcd. Once every member has run it, its data fits no older one.
func undoneEtcd(records []schemas.Record, minor int) Finding {
	if slices.Min(givenEtcd(records)) < minor {
		return warning(schemas.VersionSkew, "this undoes an unfinished upgrade to etcd 3.%d", minor)
	}
	row, _ := minors.ShipsEtcd(minor)
	return failure(schemas.VersionSkew,
		"every control-plane machine has been given etcd 3.%d, whose data an older one cannot open: stay on it with "+
			"control_plane.etcd_image_tag = %q. Ignore this check only if it never started on one of them",
		minor, cmp.Or(row.Etcd, fmt.Sprintf("3.%d.0-0", minor)))
}

// hasBegun reports whether a control-plane machine has been given that minor of etcd already.
func hasBegun(records []schemas.Record, minor int) bool {
	return slices.Contains(givenEtcd(records), minor)
}

// givenEtcd returns the minor of etcd that each control-plane machine was last told to run.
func givenEtcd(records []schemas.Record) (given []int) {
	for _, record := range records {
		if release, ok := etcdOf(record.Attrs); ok && cluster.ControlPlaneMachine(record.Address, record.Block) {
			given = append(given, release.Minor)
		}
	}
	return given
}
