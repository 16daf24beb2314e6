package engine_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestDestroyWorksWithASpecThatNoLongerLoads(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	w.spec(demo, webRule, broken)
	w.must(w.apply(destroy))
	w.equal(w.sandbox.Cloud.Inventory(project), []string(nil))
	w.equal(len(w.state().Records), 0)
}

func TestAProtectionCountsBeforeItIsApplied(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	protected := strings.Replace(webRule, "allow {", "lifecycle { prevent_destroy = true }\nallow {", 1)
	for _, rest := range []string{protected, protected + "\n" + broken} {
		w.spec(demo, rest)
		w.fails(w.apply(destroy), "prevent_destroy")
	}
	w.spec(demo, strings.Replace(protected, `"web"`, `"site"`, 1), broken)
	w.fails(w.apply(destroy), "only a spec that loads can say")
	w.equal(w.rules(), []string{"demo-web"})
}

func TestDestroyDeletesWhatTheClustersControllersMade(t *testing.T) {
	w := newWorld(t, demo, controlPlane)
	w.must(w.apply(approved))
	w.byHand(http.MethodPost, "firewalls", `{
		"name": "k8s-fw-a1", "network": "`+w.sandbox.Cloud.Firewalls()[0].Network+`",
		"description": "{\"kubernetes.io/service-name\": \"default/shop\"}",
		"targetTags": ["demo--worker"], "sourceRanges": ["0.0.0.0/0"], "allowed": [{"IPProtocol": "tcp"}]}`)
	options := destroy
	options.DeleteBackups = true
	w.must(w.apply(options))
	w.says("k8s-fw-a1")
	w.equal(w.sandbox.Cloud.Inventory(project), []string(nil))
	w.equal(w.agents.steps[len(w.agents.steps)-1].Run.DeleteBackups, true)
}
