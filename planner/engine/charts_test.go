package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const login = `apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: {{ randAlphaNum 12 | b64enc }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: {{ .Values.colour }}}
`

func shopIn(colour string) string {
	return fmt.Sprintf("chart \"shop\" {\n path = \"shop\"\n values = { colour = %q }\n}", colour)
}

// newShop has a chart with a password, and a hook for each event that is named after it.
func newShop(t *testing.T, more ...string) *world {
	w := newWorld(t, append([]string{existing, shopIn("red")}, more...)...)
	w.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	w.write("shop/templates/login.yaml", login)
	const events = "pre-install post-install pre-upgrade post-upgrade pre-delete post-delete test"
	for event := range strings.FieldsSeq(events) {
		w.write("shop/templates/"+event+".yaml",
			"{apiVersion: batch/v1, kind: Job, metadata: {name: "+event+", annotations: {helm.sh/hook: "+event+"}}}")
	}
	return w
}

func (w *world) runsHooks(want ...string) {
	w.Helper()
	w.api.hooks = nil
	w.must(w.apply(approved))
	w.equal(w.api.hooks, want)
}

func TestAChartsHooksFollowItsLife(t *testing.T) {
	w := newShop(t)
	w.runsHooks("pre-install", "post-install")
	w.says("runs Job/default/pre-install")
	password := w.api.secret("default", "login", "password")
	w.equal(len(password), 12)
	w.runsHooks()
	w.plans()

	w.spec(existing, shopIn("blue"))
	w.runsHooks("pre-upgrade", "post-upgrade")
	w.equal(w.api.secret("default", "login", "password"), password)

	w.spec(existing)
	w.runsHooks("pre-delete", "post-delete")
	w.equal(len(w.api.objects), 0)
}

func TestAnImportedReleaseKeepsWhatHelmGenerated(t *testing.T) {
	w := newShop(t, "import {\n to = chart.shop\n id = \"default/shop\"\n}")
	w.invalid(w.plan(engine.PlanOptions{}), "Helm has no deployed release default/shop")

	w.api.helm = &kinds.HelmRelease{
		Secrets: []string{"sh.helm.release.v1.shop.v1"},
		Manifest: "{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: aGVsbXM=}}\n---\n" +
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}",
	}
	w.runsHooks("pre-upgrade", "post-upgrade")
	w.says("ConfigMap/default/dropped")
	w.equal(w.api.secret("default", "login", "password"), "helms")

	w.api.helm = nil
	w.plans()
}

func TestAnUnfinishedInstallIsNeverUpgraded(t *testing.T) {
	w := newShop(t)
	w.api.broken = kinds.Identity{Kind: "ConfigMap", Namespace: "default", Name: "settings"}.ID()
	w.fails(w.apply(approved), "it is broken")
	w.api.broken = ""
	w.write("shop/templates/both.yaml",
		"{apiVersion: v1, kind: Pod, metadata: {generateName: a-, "+
			"annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}}")
	w.runsHooks("a-hook", "pre-install", "post-install")
	w.plans()
}

// passwords is written as Bitnami's charts are: each call is skipped if the value is given, or the Secret has one.
const passwords = `{{- $old := (lookup "v1" "Secret" "default" "login").data | default dict }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  admin: {{ if .Values.colour }}{{ b64enc .Values.colour }}
    {{- else if $old.admin }}{{ $old.admin }}{{ else }}{{ randAlphaNum 12 | b64enc }}{{ end }}
  guest: {{ randAlphaNum 12 | b64enc }}
`

func TestEachPasswordStaysWithItsField(t *testing.T) {
	w := newShop(t)
	w.write("shop/templates/login.yaml", passwords)
	apply := func(given string) (admin, guest string) {
		w.spec(existing, shopIn(given))
		w.must(w.apply(approved))
		w.plans()
		return w.api.secret("default", "login", "admin"), w.api.secret("default", "login", "guest")
	}
	admin, guest := apply("")
	w.equal(admin != guest && len(admin) == 12, true)
	for _, given := range []string{"chosen", ""} {
		admin, still := apply(given)
		w.equal(admin+still, "chosen"+guest)
	}

	w.write("shop/templates/login.yaml", "")
	apply("")
	w.api.unread = "forbidden"
	w.plans()
	w.api.unread = ""
	w.write("shop/templates/login.yaml", passwords)
	_, again := apply("")
	w.equal(again, guest)
}
