package spec

import (
	"time"

	"github.com/zclconf/go-cty/cty"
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
