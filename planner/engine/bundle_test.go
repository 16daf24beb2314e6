package engine_test

import (
	"strings"
	"testing"
)

func TestABundleIsMadeThoughStateIsDamaged(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	w.write(".slipway/demo-project/demo/state.json", "{")
	texts, err := w.session().Bundle(w.Context(), "report.tar.gz", "the build")
	w.must(err)
	w.says("no events and no logs")
	for name, want := range map[string]string{"versions.txt": "the build", "plan.txt": "is damaged"} {
		if !strings.Contains(texts[name], want) {
			t.Errorf("%s lacks %q:\n%s", name, want, texts[name])
		}
	}
}
