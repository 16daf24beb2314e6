package spec

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec/internal/vocabulary"
)

// The kubelet's own module would bring Prometheus and most of the Kubernetes API into every command.
//
//go:embed kubelet.txt
var kubeletText string

// kubeletFields gives the type of each field by its path.
var kubeletFields = sync.OnceValue(func() map[string]string {
	fields := map[string]string{"": "object"}
	_, text, _ := strings.Cut(kubeletText, "\n\n")
	var typ string
	for word := range strings.FieldsSeq(text) {
		if heading, is := strings.CutSuffix(word, ":"); is {
			typ = heading
		} else {
			fields[word] = typ
		}
	}
	return fields
})

// kubeletStartup returns the checks for the kubelets of a block.
func (l *loader) kubeletStartup(b *body) startup {
	return l.startupOf(cmp.Or(b.text("kubernetes_version"), l.spec.Cluster.KubernetesVersion))
}

// checkInherited checks what a pool on another minor version gets from control_plane and nodes.
func (l *loader) checkInherited(pool *body) {
	if nodes := l.nodes["nodes"]; nodes != nil {
		l.need(nodes, pool.Range)
	}
	starts, at := l.kubeletStartup(pool), pool.at("kubernetes_version")
	if plane := l.spec.ControlPlane; plane != nil {
		for name, on := range plane.FeatureGates {
			starts.gate(name, strconv.FormatBool(on), at)
		}
	}
	for name, value := range l.spec.Nodes.KubeletFlags {
		if _, own := pool.table("kubelet_flags")[name]; !own {
			starts.flag("kubelet", name, value, at)
		}
	}
	starts.kubeletField("featureGates", l.spec.Nodes.KubeletConfig["featureGates"], at)
}

const bootDependsOnIt = "remove it; machines boot only with Slipway's value"

// ownKubeletSettings are the fields and flags that a user cannot set, each with the fix.
var ownKubeletSettings = map[string]string{
	"apiVersion": "remove it", "kind": "remove it",
	"registerWithTaints": "set the pool's taints", "register-with-taints": "set the pool's taints", "node-labels": "set the pool's labels",
	"cgroupDriver": bootDependsOnIt, "cgroup-driver": bootDependsOnIt, "healthzPort": bootDependsOnIt, "healthz-port": bootDependsOnIt,
	"staticPodPath": bootDependsOnIt, "pod-manifest-path": bootDependsOnIt, "port": bootDependsOnIt,
	"containerRuntimeEndpoint": bootDependsOnIt, "container-runtime-endpoint": bootDependsOnIt,
	"config": bootDependsOnIt, "kubeconfig": bootDependsOnIt, "bootstrap-kubeconfig": bootDependsOnIt, "root-dir": bootDependsOnIt,
	"hostname-override": bootDependsOnIt, "node-ip": bootDependsOnIt, "cloud-provider": bootDependsOnIt,
}

// kubeletSettings are the attributes that stand for one field each.
func kubeletSettings() map[string]attribute {
	folder := matching(`(/[-\w][-\w.]*)+/?`, "an absolute path", "write it like /var/lib/kubelet/volume-plugins")
	return map[string]attribute{
		"maxPods": {name: "max_pods", typ: cty.Number, rule: podLimit,
			doc: "the most pods on a node, which sizes its block of addresses: 8 to 512, and at least 16 in `nodes`; by default 110"},
		"rotateCertificates": {name: "rotate_certificates", typ: cty.Bool, doc: "renew the kubelet's client certificate; on by default"},
		"volumePluginDir":    {name: "volume_plugin_dir", typ: cty.String, rule: folder, doc: "the folder of FlexVolume drivers"},
		// A lease is renewed after a quarter of its time, and a node that is silent for 50 seconds counts as lost.
		"nodeLeaseDurationSeconds": {name: "lease_duration", typ: cty.String, rule: duration("m, s", "2m"),
			doc: "how long a node's lease lasts, at most `2m`; by default `40s`"},
		"nodeStatusUpdateFrequency": {name: "status_update_frequency", typ: cty.String, rule: duration("m, s", "5m"),
			doc: "how often the kubelet works out its node's status; by default `10s`"},
		"nodeStatusReportFrequency": {name: "status_report_frequency", typ: cty.String, rule: duration("h, m, s", "23h"),
			doc: "how often the kubelet reports a status that has not changed; by default `5m`, or `status_update_frequency` if that is set"},
	}
}

var podLimit = between(8, 512)

func (l *loader) unknownToKubelet(name string, known []string, sort string) *problem {
	if fix, own := ownKubeletSettings[name]; own {
		return problemf(fix, "Slipway sets %s itself", name)
	}
	// A kubelet that is newer than the table may know more.
	if slices.Contains(known, name) || minorVersion(l.spec.Cluster.KubernetesVersion) > newestMinor {
		return nil
	}
	if p := retiredIn("kubelet", name); p != nil {
		return p
	}
	fix := "see the kubelet's reference for the names"
	if nearest(name, known) != "" || len(known) < 20 {
		fix = suggest(name, known)
	}
	return problemf(fix, "the kubelet has no %s %q", sort, shorten(name))
}

// kubeletFlags reads kubelet_flags, whose values reach the kubelet as one line that is split at spaces.
func (l *loader) kubeletFlags(b *body) map[string]string {
	flags := b.table("kubelet_flags")
	starts := l.kubeletStartup(b)
	for name, value := range flags {
		p := l.unknownToKubelet(name, vocabulary.Of(starts.minor, "kubelet").Names(), "flag")
		if p == nil && name == "max-pods" {
			_, p = podLimit(value)
		}
		if at := b.atKey("kubelet_flags", name); p != nil {
			l.errorf(at, "kubelet_flags: %s", p.what).fix("%s", p.fix)
			delete(flags, name)
		} else {
			starts.flag("kubelet", name, value, at)
		}
	}
	return flags
}

// kubeletConfig reads kubelet_config and the attributes that stand for its fields.
func (l *loader) kubeletConfig(b *body) schemas.Map {
	const name = "kubelet_config"
	config := schemas.Map{}
	if f := b.fields[name]; f != nil {
		switch tree, ok := l.freeTree(b, name, true); {
		case !ok:
		case schemas.HasSecret(tree):
			l.errorf(b.at(name), "%s cannot hold a sensitive value", name).fix(sensitiveFix)
		case !f.value.IsWhollyKnown():
			l.errorf(b.at(name), "%s is not known until apply, but a plan needs it", name).fix("use a value that does not depend on %s", lateNames(f.value))
		default:
			checked, _ := l.kubeletValue(f.expr, b.at(name), "", name, tree).(schemas.Map)
			for field, value := range checked {
				l.kubeletStartup(b).kubeletField(field, value, b.atKey(name, field))
			}
			maps.Copy(config, checked)
		}
	}
	for field, a := range kubeletSettings() {
		text := b.text(a.name)
		if text == "" {
			continue
		}
		if _, twice := config[field]; twice {
			l.errorf(b.at(a.name), "%s sets %s too", name, field).fix("keep one of the two")
		}
		if field == "nodeLeaseDurationSeconds" {
			text = strconv.Itoa(int(parseDuration(text).Seconds()))
		}
		config[field], _ = kubeletLeaf(field, text)
	}
	return config
}

// kubeletValue checks the value at a path of the table, and returns it in the type that the kubelet wants.
func (l *loader) kubeletValue(e *expression, at hcl.Range, path, shown string, value schemas.Value) schemas.Value {
	fields := kubeletFields()
	children, isMap := value.(schemas.Map)
	items, isList := value.(schemas.List)
	var p *problem
	switch typ := fields[path]; {
	case typ == "": // a newer kubelet's
	case typ == "list" && isList:
		for i, item := range items {
			items[i] = l.kubeletValue(nil, at, path+".*", shown+"["+strconv.Itoa(i)+"]", item)
		}
	case typ == "list":
		p = problemf("write it in [ ]", "it is not a list")
	case (typ == "map" || typ == "object") && !isMap:
		p = problemf("write it as { NAME = VALUE }", "it is not an object")
	case typ == "map":
		for key, child := range children {
			if path == "featureGates" && retiredIn("feature gate", key) != nil {
				p = retiredIn("feature gate", key)
			}
			children[key] = l.kubeletValue(nil, at, path+".*", shown+"."+shorten(key), child)
		}
	case typ == "object":
		prefix := strings.TrimPrefix(path+".", ".")
		var known []string
		for field := range fields {
			if rest, under := strings.CutPrefix(field, prefix); under && rest != "" && !strings.Contains(rest, ".") {
				known = append(known, rest)
			}
		}
		slices.Sort(known)
		for key, child := range children {
			at := elementRange(e, cty.StringVal(key), at)
			if p := l.unknownToKubelet(key, known, "field"); p != nil {
				l.errorf(at, "%s: %s", shown, p.what).fix("%s", p.fix)
				continue
			}
			children[key] = l.kubeletValue(nil, at, prefix+key, shown+"."+key, child)
		}
	case isMap || isList || value == nil:
		p = problemf("give it one value", "it is not of the type %s", typ)
	default:
		value, p = kubeletLeaf(path, scalarText(value))
	}
	if p != nil {
		l.errorf(at, "%s: %s", shown, p.what).fix("%s", p.fix)
		return nil
	}
	return value
}

func scalarText(value schemas.Value) string {
	switch v := value.(type) {
	case schemas.Bool:
		return strconv.FormatBool(bool(v))
	case schemas.Int:
		return strconv.FormatInt(int64(v), 10)
	case schemas.Float:
		return strconv.FormatFloat(float64(v), 'f', -1, 64)
	}
	return schemas.Text(value)
}

func kubeletLeaf(path, text string) (value schemas.Value, p *problem) {
	fields := kubeletFields()
	var err error
	var wanted string
	switch typ := fields[path]; typ {
	case "bool":
		var flag bool
		flag, err = strconv.ParseBool(text)
		value, wanted = schemas.Bool(flag), "true or false"
	case "int32", "int64":
		size, _ := strconv.Atoi(strings.TrimPrefix(typ, "int"))
		var whole int64
		whole, err = strconv.ParseInt(text, 10, size)
		value, wanted = schemas.Int(whole), "a whole number"
	case "number":
		var number float64
		number, err = strconv.ParseFloat(text, 64)
		if value, wanted = schemas.Float(number), "a number"; strings.ContainsAny(text, "nN") { // NaN and Inf
			err = strconv.ErrSyntax
		}
	case "duration":
		_, err = time.ParseDuration(text)
		value, wanted = schemas.String(text), `a length of time, such as "1m30s"`
	default:
		value = schemas.String(text)
	}
	if err != nil {
		return nil, problemf("write "+wanted, "%q has the wrong type", shorten(text))
	}
	if path == "maxPods" {
		_, p = podLimit(text)
	}
	return value, p
}
