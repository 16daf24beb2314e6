package spec

import "github.com/zclconf/go-cty/cty"

// catalogue lists the addons. An essential one is on by default, and belongs only on a cluster that Slipway builds.
var catalogue = []struct {
	name      string
	essential bool
}{
	{"cloud_controller_manager", true},
	{"coredns", true},
	{"kube_proxy", true},
	{"metrics_server", false},
}

func addonSchema() *schema {
	return &schema{
		name: "addon", labelled: true, dependsOn: true, build: (*loader).buildAddon, doc: "an entry of the catalogue",
		attributes: []attribute{{name: "enabled", typ: cty.Bool, def: cty.True, doc: "install it"}},
	}
}

func (l *loader) buildAddon(b *body) {
	var names []string
	for _, entry := range catalogue {
		if names = append(names, entry.name); entry.name != b.Label {
			continue
		}
		if b.flag("enabled") {
			l.needsControlPlane(b, !entry.essential)
			l.spec.Addons = append(l.spec.Addons, Addon{b.Block})
		}
		l.nodes[b.Path()].absent = !b.flag("enabled")
		return
	}
	if l.retired(addonLabels, b.Label, b.Range) {
		return
	}
	l.errorf(b.Range, "there is no addon %q", b.Label).fix("%s", suggest(b.Label, names))
}
