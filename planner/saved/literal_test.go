package saved

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// A user's string may read like the text that stands for an unknown or a sensitive value. It is promised like any
// other.
func TestAUsersTextIsPromisedWhateverItSays(t *testing.T) {
	const likeUnknown, likeSecret, gap = "(known after apply)", "(sensitive value)", "GAP"
	machine := func(env string) *planner.Change {
		var value schemas.Value = str(env)
		if strings.Contains(env, gap) {
			value = schemas.WithGaps(strings.ReplaceAll(env, gap, schemas.Gap))
		}
		return change(kinds.InstanceKind, schemas.Create, nil, attrs{"metadata": object{"kube-env": value}})
	}
	env := func(note, api string) string { return "NOTE: '" + note + "'\nAPI: '" + api + "'\n" }
	for _, test := range []struct {
		promised, now string
		holds         bool
	}{
		{likeUnknown, likeUnknown, true},
		{likeUnknown, "other", false},
		{likeUnknown, gap, false},
		{likeSecret, likeSecret, true},
		{likeSecret, "other", false},
		{env(likeUnknown, gap), env(likeUnknown, gap), true},
		{env(likeUnknown, gap), env(likeUnknown, "10.0.0.2"), true},
		{env(likeUnknown, gap), env("other", gap), false},
		{env(likeUnknown, gap), env("other", "10.0.0.2"), false},
		{env(likeUnknown, gap), env(gap, gap), false},
		{env("(known  after apply)", gap), env("other", gap), false},
		{env(likeSecret, gap), env(likeSecret, "10.0.0.2"), true},
		{env(likeSecret, gap), env("other", gap), false},
		{"NOTE: ?\nAPI: " + gap, "NOTE: " + gap + "\nAPI: " + gap, false},
	} {
		v := verdict(t, planOf(machine(test.promised)), machine(test.now), false)
		if (v.Differences == nil) != test.holds || v.Sensitive != nil {
			t.Errorf("%q, then %q: %s", test.promised, test.now, fmt.Sprint(v))
		}
	}
}
