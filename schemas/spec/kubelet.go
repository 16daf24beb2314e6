package spec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/minors/vocabulary"
)

// kubeletCheck returns the check for the kubelets of a block.
func kubeletCheck(d *draft, b *lang.Block) startupCheck {
	return startupCheckFor(d, cmp.Or(b.Text("kubernetes_version"), d.spec.Cluster.KubernetesVersion))
}

// checkInheritedKubelet checks what a pool on another minor version gets from control_plane and nodes.
func checkInheritedKubelet(d *draft, pool *lang.Block) {
	if nodes := d.Node("nodes"); nodes != nil {
		d.Evaluate(nodes, pool.Range)
	}
	check, at := kubeletCheck(d, pool), pool.At("kubernetes_version")
	if plane := d.spec.ControlPlane; plane != nil {
		for name, on := range plane.FeatureGates {
			check.gate(vocabulary.Gates, name, strconv.FormatBool(on), at)
		}
	}
	for name, value := range d.spec.Nodes.KubeletFlags {
		if _, own := pool.Map("kubelet_flags")[name]; !own {
			check.flag("kubelet", name, value, at)
		}
	}
	check.kubeletField("featureGates", d.spec.Nodes.KubeletConfig["featureGates"], at)
}

const bootDependsOnIt = "remove it; machines boot only with Slipway's value"

// ownKubeletSettings are the fields and flags that a user cannot set, each with the fix.
var ownKubeletSettings = map[string]string{
	"apiVersion": "remove it", "kind": "remove it",
	"registerWithTaints": "set the pool's taints", "register-with-taints": "set the pool's taints",
	"node-labels":  "set the pool's labels",
	"cgroupDriver": bootDependsOnIt, "cgroup-driver": bootDependsOnIt, "healthzPort": bootDependsOnIt,
	"healthz-port":  bootDependsOnIt,
	"staticPodPath": bootDependsOnIt, "pod-manifest-path": bootDependsOnIt, "port": bootDependsOnIt,
	"containerRuntimeEndpoint": bootDependsOnIt, "container-runtime-endpoint": bootDependsOnIt,
	"config": bootDependsOnIt, "kubeconfig": bootDependsOnIt, "bootstrap-kubeconfig": bootDependsOnIt,
	"root-dir":          bootDependsOnIt,
	"hostname-override": bootDependsOnIt, "node-ip": bootDependsOnIt, "cloud-provider": bootDependsOnIt,
}

// kubeletSettings are the attributes that each set one field of KubeletConfiguration, by that field.
func kubeletSettings() map[string]lang.Attribute {
	folder := matching(`(/[-\w][-\w.]*)+/?`, "an absolute path", "write it like /var/lib/kubelet/volume-plugins")
	return map[string]lang.Attribute{
		"maxPods": {Name: "max_pods", Type: cty.Number, Rule: podLimit,
			Doc: "the most pods on a node, which sizes its block of addresses: 8 to 512, and at least 16 in `nodes`; " +
				"by default 110"},
		"rotateCertificates": {
			Name: "rotate_certificates", Type: cty.Bool, Doc: "renew the kubelet's client certificate; on by default",
		},
		"volumePluginDir": {
			Name: "volume_plugin_dir", Type: cty.String, Rule: folder, Doc: "the folder of FlexVolume drivers",
		},
		// A lease is renewed after a quarter of its time, and a node that is silent for 50 seconds counts as lost.
		"nodeLeaseDurationSeconds": {Name: "lease_duration", Type: cty.String, Rule: duration("m, s", "2m"),
			Doc: "how long a node's lease lasts, at most `2m`; by default `40s`"},
		"nodeStatusUpdateFrequency": {Name: "status_update_frequency", Type: cty.String, Rule: duration("m, s", "5m"),
			Doc: "how often the kubelet works out its node's status; by default `10s`"},
		"nodeStatusReportFrequency": {
			Name: "status_report_frequency", Type: cty.String, Rule: duration("h, m, s", "23h"),
			Doc: "how often the kubelet reports a status that has not changed; by default `5m`, " +
				"or `status_update_frequency` if that is set",
		},
	}
}

var podLimit = between(8, 512)

// unknownToKubelet says why the kubelet has no flag or field of that name. path is the whole name of a field.
func (s startupCheck) unknownToKubelet(name, path string, known []string) *lang.Problem {
	if fix, own := ownKubeletSettings[name]; own {
		return lang.Problemf(fix, "Slipway sets %s itself", name)
	}
	// A kubelet that is newer than the table may have more fields and flags.
	if slices.Contains(known, name) || s.approximate {
		return nil
	}
	if p := retiredIn("kubelet", name); p != nil {
		return p
	}
	sort, dropped := "flag", vocabulary.Dropped(s.minor, "kubelet", name)
	if path != "" {
		sort, dropped = "field", vocabulary.Dropped(s.minor, vocabulary.KubeletFields, path)
	}
	if dropped > 0 {
		return lang.Problemf("remove it", "Kubernetes 1.%d dropped the kubelet's %s %q", dropped, sort, name)
	}
	fix := "see the kubelet's reference for the names"
	if lang.Nearest(name, known) != "" || len(known) < 20 {
		fix = lang.Suggest(name, known)
	}
	return lang.Problemf(fix, "the kubelet has no %s %q", sort, lang.Shorten(name))
}

// readKubeletFlags reads kubelet_flags, whose values reach the kubelet as one line that is split at spaces.
func readKubeletFlags(d *draft, b *lang.Block) map[string]string {
	flags := b.Map("kubelet_flags")
	check := kubeletCheck(d, b)
	for name, value := range flags {
		p := check.unknownToKubelet(name, "", vocabulary.Of(check.minor, "kubelet").Names())
		if p == nil && name == "max-pods" {
			_, p = podLimit(value)
		}
		if at := b.AtKey("kubelet_flags", name); p != nil {
			d.Errorf(at, "kubelet_flags: %s", p.What).Fix("%s", p.Fix)
			delete(flags, name)
		} else {
			check.flag("kubelet", name, value, at)
		}
	}
	return flags
}

// readKubeletConfig reads kubelet_config and the attributes that stand for its fields.
func readKubeletConfig(d *draft, b *lang.Block) schemas.Map {
	const name = "kubelet_config"
	config := schemas.Map{}
	switch tree, ok := b.Tree(name, lang.DropNulls); {
	case !ok:
	case schemas.HasSecret(tree):
		d.Errorf(b.At(name), "%s cannot hold a sensitive value", name).Fix(sensitiveFix)
	case b.WaitsFor(name) != "":
		d.Errorf(b.At(name), "%s is not known until apply, but a plan needs it", name).
			Fix("use a value that does not depend on %s", b.WaitsFor(name))
	default:
		checked, _ := checkKubeletValue(d, b, b.At(name), "", name, tree).(schemas.Map)
		for field, value := range checked {
			kubeletCheck(d, b).kubeletField(field, value, b.AtKey(name, field))
		}
		maps.Copy(config, checked)
	}
	for field, a := range kubeletSettings() {
		text := b.Text(a.Name)
		if text == "" {
			continue
		}
		if _, twice := config[field]; twice {
			d.Errorf(b.At(a.Name), "%s sets %s too", name, field).Fix("keep one of the two")
		}
		if field == "nodeLeaseDurationSeconds" {
			text = strconv.Itoa(int(parseDuration(text).Seconds()))
		}
		config[field], _ = kubeletLeaf(field,
			vocabulary.Of(kubeletCheck(d, b).minor, vocabulary.KubeletFields)[field], text)
	}
	return config
}

// checkKubeletValue checks the value at a path of the table, and returns it in the type that the kubelet wants.
func checkKubeletValue(d *draft, b *lang.Block, at hcl.Range, path, shown string, value schemas.Value) schemas.Value {
	check := kubeletCheck(d, b)
	fields := vocabulary.Of(check.minor, vocabulary.KubeletFields)
	typ := fields[path]
	if path == "" {
		typ = "object"
	}
	children, isMap := value.(schemas.Map)
	items, isList := value.(schemas.List)
	var p *lang.Problem
	switch {
	case typ == "": // a field of a newer kubelet
	case typ == "list" && isList:
		for i, item := range items {
			items[i] = checkKubeletValue(d, b, at, path+".*", shown+"["+strconv.Itoa(i)+"]", item)
		}
	case typ == "list":
		p = lang.Problemf("write it in [ ]", "it is not a list")
	case (typ == "map" || typ == "object") && !isMap:
		p = lang.Problemf("write it as { NAME = VALUE }", "it is not an object")
	case typ == "map":
		for key, child := range children {
			if path == "featureGates" && retiredIn("feature gate", key) != nil {
				p = retiredIn("feature gate", key)
			}
			children[key] = checkKubeletValue(d, b, at, path+".*", shown+"."+lang.Shorten(key), child)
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
			if path == "" {
				at = b.AtKey(shown, key)
			}
			if p := check.unknownToKubelet(key, prefix+key, known); p != nil {
				d.Errorf(at, "%s: %s", shown, p.What).Fix("%s", p.Fix)
				continue
			}
			children[key] = checkKubeletValue(d, b, at, prefix+key, shown+"."+key, child)
		}
	case isMap || isList || value == nil:
		p = lang.Problemf("give it one value", "it is not of the type %s", typ)
	default:
		value, p = kubeletLeaf(path, typ, scalarText(value))
	}
	if p != nil {
		d.Errorf(at, "%s: %s", shown, p.What).Fix("%s", p.Fix)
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

func kubeletLeaf(path, typ, text string) (value schemas.Value, p *lang.Problem) {
	var err error
	var wanted string
	switch typ {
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
		return nil, lang.Problemf("write "+wanted, "%q has the wrong type", lang.Shorten(text))
	}
	if path == "maxPods" {
		_, p = podLimit(text)
	}
	return value, p
}
