package spec

import (
	"cmp"
	"time"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/mod/semver"

	"github.com/slipway-dev/slipway/schemas"
)

// Rollout bounds the replacement of a pool's machines.
type Rollout struct {
	MaxSurge, MaxUnavailable int64
	DrainTimeout             time.Duration
}

const defaultSurge, defaultDrainTimeout = 1, "15m"

func rolloutSchema() *schema {
	count := between(0, maxPerZone)
	return &schema{name: "rollout", single: true, doc: "how its machines are replaced", attributes: []attribute{
		{name: "max_surge", typ: cty.Number, def: cty.NumberIntVal(defaultSurge), rule: count, doc: "how many machines more than its size the pool may have"},
		{name: "max_unavailable", typ: cty.Number, def: cty.Zero, rule: count, doc: "how many machines fewer than its size may serve"},
		{name: "drain_timeout", typ: cty.String, def: cty.StringVal(defaultDrainTimeout), rule: duration("h, m and s", "24h"), doc: "how long a machine's pods may take to leave"},
	}}
}

func (l *loader) rollout(pool *body) Rollout {
	rollout := Rollout{MaxSurge: defaultSurge, DrainTimeout: parseDuration(defaultDrainTimeout)}
	for _, b := range pool.nested["rollout"] {
		rollout = Rollout{b.number("max_surge"), b.number("max_unavailable"), parseDuration(b.text("drain_timeout"))}
		if rollout.MaxSurge+rollout.MaxUnavailable == 0 && !b.failed {
			l.errorf(b.at("max_surge"), "with max_surge and max_unavailable both 0, no machine can be replaced").fix("raise one of the two")
		}
	}
	return rollout
}

// maxSkew is how many minor versions a kubelet may be behind the API server.
const maxSkew = 3

func (l *loader) poolVersion(pool *body) string {
	const name = "kubernetes_version"
	own, cluster := pool.text(name), l.spec.Cluster.KubernetesVersion
	if own != "" && cluster != "" && own != cluster {
		if plane := l.nodes["control_plane"]; plane != nil {
			l.need(plane, pool.Range)
		}
		switch plane := l.spec.ControlPlane; {
		case semver.Compare("v"+own, "v"+cluster) > 0:
			l.checkf(schemas.VersionSkew, pool.at(name), "%s is newer than the cluster's %s", own, cluster).fix("upgrade the cluster first")
		case minorVersion(cluster)-minorVersion(own) > maxSkew:
			l.checkf(schemas.VersionSkew, pool.at(name), "%s is more than %d minor versions behind the cluster's %s", own, maxSkew, cluster).
				fix("upgrade the pool")
		case plane != nil && cmp.Or(plane.Downloads.Checksums["kubeadm"], plane.Downloads.Checksums["kubelet"], plane.Downloads.Checksums["kubectl"]) != "":
			l.errorf(pool.at(name), "the checksums of kubeadm, kubelet and kubectl in downloads fit only %s", cluster).
				fix("remove them for as long as a pool stays behind")
		}
		if minorVersion(own) < minorVersion(cluster) {
			l.checkInherited(pool)
		}
	}
	return cmp.Or(own, cluster)
}
