package kinds_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestAPolicyForbidsOnlyWhatItIsSureTo(t *testing.T) {
	for _, c := range []struct {
		allowed, denied string
		want            bool
	}{
		{"", "", false},
		{"a", "", false},
		{"is:a", "", false},
		{"b in:GROUP", "", false},
		{"b in:OTHER under:projects/other", "", true},
		{"b under:folders/1", "", false},
		{"in:eu-locations", "", false},
		{"", "b under:organizations/1", false},
		{"a", "in:GROUP", true},
	} {
		policy := kinds.OrgPolicy{Allowed: strings.Fields(c.allowed), Denied: strings.Fields(c.denied)}
		if got := policy.Forbids("a", "in:GROUP"); got != c.want {
			t.Errorf("%+v: got %t", policy, got)
		}
	}
}

func TestAPolicyMayForbidWhatOnlyAGroupCouldAllow(t *testing.T) {
	for allowed, want := range map[string]bool{"": false, "a in:eu-locations": false, "in:eu-locations": true} {
		if got := (kinds.OrgPolicy{Allowed: strings.Fields(allowed)}).MayForbid("a"); got != want {
			t.Errorf("allowing %q: got %t", allowed, got)
		}
	}
}

func TestASecretThatExistsStaysWhereItIs(t *testing.T) {
	for _, c := range []struct {
		before schemas.Attrs
		want   string
	}{
		{nil, "new"},
		{schemas.Encode(kinds.Secret{Name: "a"}), ""},
		{schemas.Encode(kinds.Secret{Name: "a", Region: "old"}), "old"},
		{schemas.Encode(kinds.Secret{Name: "replaced"}), "new"},
	} {
		after := schemas.Encode(kinds.Secret{Name: "a", Region: "new"})
		if kinds.SecretKind.MergeLive(c.before, after); after.Text("region") != c.want {
			t.Errorf("from %v: got %v", c.before, after)
		}
	}
}

func TestTheNATsMaximumIsNeverBelowWhatAMachineHas(t *testing.T) {
	for want, before := range map[int64]kinds.Router{
		8192: {}, 16384: {NATMinPorts: 16384}, 65536: {NATMinPorts: 32, NATMaxPorts: 65536},
	} {
		after := schemas.Encode(kinds.Router{NATMinPorts: 256, NATMaxPorts: 8192})
		if kinds.RouterKind.MergeLive(schemas.Encode(before), after); after.Int("nat_max_ports") != want {
			t.Errorf("from %+v: got %v", before, after)
		}
	}
}
