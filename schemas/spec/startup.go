package spec

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/schemas/minors/vocabulary"
)

// startupCheck reports the flags, gates, plugins and APIs that would keep the programs of one Kubernetes version from
// starting.
type startupCheck struct {
	*lang.Reporter
	minor int
	gated []minors.GatedAPI
	// approximate says that the real version is not minor, and may accept more. Its findings are then only warnings.
	approximate bool
}

func startupCheckFor(d *draft, version string) startupCheck {
	row := minors.Of(version)
	return startupCheck{&d.Reporter, row.Number(), row.Gated, row.Number() != minors.Number(version)}
}

func (s startupCheck) refuse(at hcl.Range, format string, args ...any) lang.Report {
	if s.approximate {
		return s.Warnf(at, format, args...)
	}
	return s.Errorf(at, format, args...)
}

// listed looks a name up in one list of the vocabulary, and reports an error if it is not there.
func (s startupCheck) listed(heading, name string, at hcl.Range) (detail string, ok bool) {
	if s.Reject(at, retiredIn(heading, name)) {
		return "", false
	}
	list := vocabulary.Of(s.minor, heading)
	if detail, ok = list[name]; ok {
		return detail, true
	}
	what, fix := heading, "remove it, or look its name up in the program's --help"
	if heading == "kubelet" || heading == "etcd" || strings.HasPrefix(heading, "kube-") {
		what += " flag"
	}
	dropped := vocabulary.Dropped(s.minor, heading, name)
	if group, _, versioned := strings.Cut(name, "/"); versioned {
		fix = "remove it"
		inOtherGroup := func(other string) bool { return !strings.HasPrefix(other, group+"/") }
		if others := slices.DeleteFunc(list.Names(), inOtherGroup); len(others) > 0 {
			fix += ", or name one of " + strings.Join(others, ", ")
		}
	} else if dropped > 0 {
		fix = "remove it"
	} else if lang.Nearest(name, list.Names()) != "" {
		fix = lang.Suggest(name, list.Names())
	}
	if dropped > 0 {
		s.refuse(at, "Kubernetes 1.%d dropped the %s %q", dropped, what, name).Fix("%s", fix)
	} else {
		s.refuse(at, "Kubernetes 1.%d lists no %s %q", s.minor, what, lang.Shorten(name)).Fix("%s", fix)
	}
	return "", false
}

func (s startupCheck) flag(program, name, value string, at hcl.Range) {
	typ, ok := s.listed(program, name, at)
	if wanted := vocabulary.Wanted(program, name, typ, value); ok && wanted != "" {
		s.refuse(at, "%s would not start with %s %q", program, name, lang.Shorten(value)).Fix("give it %s", wanted)
	}
	for _, item := range vocabulary.Items(value) {
		switch key, on, _ := strings.Cut(item, "="); {
		case !ok:
		case name == "feature-gates" && program == "etcd":
			s.gate(vocabulary.EtcdGates, strings.TrimSpace(key), strings.TrimSpace(on), at)
		case name == "feature-gates":
			s.gate(vocabulary.Gates, strings.TrimPrefix(strings.TrimSpace(key), "kube:"), strings.TrimSpace(on), at)
		case name == "controllers" && item != "*":
			s.listed(vocabulary.Controllers, strings.TrimPrefix(item, "-"), at)
		}
	}
}

func (s startupCheck) gate(heading, name, value string, at hcl.Range) {
	locked, ok := s.listed(heading, name, at)
	switch on, err := strconv.ParseBool(value); {
	case !ok:
	case err != nil:
		s.Errorf(at, "the feature gate %s is %q", name, lang.Shorten(value)).Fix("write %s=true or %[1]s=false", name)
	case locked != "" && locked != strconv.FormatBool(on):
		s.refuse(at, "Kubernetes 1.%d has locked the feature gate %s to %s", s.minor, name, locked).Fix("remove it")
	}
}

// runtimeConfig is the API server's --runtime-config flag: whether each of its keys is on.
type runtimeConfig map[string]bool

var (
	apiKey   = regexp.MustCompile(`^([^/]*/[^/]+)(/[^/A-Z]*)?$`)
	apiStage = regexp.MustCompile(`alpha|beta`)
)

// neededAPIs are those that kubeadm, the kubelet, the scheduler or the addons that are on by default cannot do without.
const neededAPIs = "/v1 apps/v1 authentication.k8s.io/v1 authorization.k8s.io/v1 certificates.k8s.io/v1 " +
	"coordination.k8s.io/v1 discovery.k8s.io/v1 policy/v1 rbac.authorization.k8s.io/v1 scheduling.k8s.io/v1 " +
	"storage.k8s.io/v1"

func (s startupCheck) runtimeConfig(value string, at hcl.Range) runtimeConfig {
	config := runtimeConfig{}
	for _, item := range vocabulary.Items(value) {
		key, text, _ := strings.Cut(item, "=")
		key, text = strings.TrimSpace(key), strings.TrimSpace(text)
		if key == "v1" || key == "api/v1" || strings.HasPrefix(key, "v1/") || strings.HasPrefix(key, "api/v1/") {
			key = "/" + strings.TrimPrefix(key, "api/")
		}
		on, err := strconv.ParseBool(text)
		switch match := apiKey.FindStringSubmatch(key); {
		case key == "api/legacy":
		case slices.Contains([]string{"api/all", "api/ga", "api/beta", "api/alpha"}, key):
			if config[key] = text != "false"; text != "true" && text != "false" {
				s.Errorf(at, "runtime-config gives %s neither true nor false", key).
					Fix("write %s=true or %[1]s=false", key)
			}
		case match == nil || err != nil && text != "":
			s.Errorf(at, "runtime-config cannot take %q", lang.Shorten(item)).
				Fix("write GROUP/VERSION=true or GROUP/VERSION=false")
		default:
			if config[key] = on || text == ""; match[1] != "/v1" {
				s.listed(vocabulary.APIs, match[1], at)
			}
		}
	}
	for api := range strings.FieldsSeq(neededAPIs) {
		if !config.serves(api) {
			s.Errorf(at, "runtime-config turns off %s, which a cluster cannot start without",
				strings.TrimPrefix(api, "/")).Fix("leave it on")
			break
		}
	}
	return config
}

// serves reports whether an API version is on. Unless the flag says otherwise, only stable versions are.
func (c runtimeConfig) serves(api string) bool {
	stage := apiStage.FindString(api)
	stable := stage == ""
	if stable {
		stage = "ga"
	}
	for _, key := range []string{api, "api/" + stage, "api/all"} {
		if on, set := c[key]; set {
			return on
		}
	}
	return stable
}

// gatedAPIs reports each gate that is on while its API is off. at says where a gate is written.
func (s startupCheck) gatedAPIs(gates map[string]bool, config runtimeConfig, at func(gate string) hcl.Range) {
	for _, need := range s.gated {
		gate := need.Gate
		if _, named := gates[gate]; !named {
			gate = need.All
		}
		if gates[gate] && !config.serves(need.API) && !config[need.API+"/"+need.Resource] {
			s.refuse(at(gate), "with the feature gate %s, the control plane would wait for the API %s, which is off",
				gate, need.API).
				Fix("add %s=true to runtime-config in api_server of extra_flags, or set %s = false",
					need.API, need.Gate)
		}
	}
}

// kubeletField checks a field of the kubelet's configuration by the rules of the equivalent flag.
func (s startupCheck) kubeletField(field string, value schemas.Value, at hcl.Range) {
	flag, separator := kubeletFieldFlags[field], "="
	if field == "evictionHard" || field == "evictionSoft" {
		separator = "<"
	}
	if field == "eventRecordQPS" && scalarText(value) == "0" && s.minor >= 37 {
		s.Warnf(at, "since Kubernetes 1.37, eventRecordQPS = 0 means no limit").Fix("set a number, or remove it")
	}
	items := []string{scalarText(value)}
	if entries, isMap := value.(schemas.Map); isMap {
		items = nil
		for key, entry := range entries {
			if entry != nil { // nil after an error
				items = append(items, key+separator+scalarText(entry))
			}
		}
	} else if list, isList := value.(schemas.List); isList {
		for _, element := range list {
			items = append(items, scalarText(element))
		}
	}
	for _, item := range items {
		if flag == "feature-gates" {
			s.flag("kubelet", flag, item, at)
		} else if wanted := vocabulary.Wanted("kubelet", flag, "", item); wanted != "" {
			s.refuse(at, "kubelet would not start with %s %q", field, lang.Shorten(item)).Fix("give it %s", wanted)
		}
	}
}

var kubeletFieldFlags = map[string]string{
	"featureGates": "feature-gates", "evictionHard": "eviction-hard", "evictionSoft": "eviction-hard",
	"hairpinMode":  "hairpin-mode",
	"kubeReserved": "kube-reserved", "systemReserved": "system-reserved", "tlsCipherSuites": "tls-cipher-suites",
	"tlsMinVersion":    "tls-min-version",
	"cpuManagerPolicy": "cpu-manager-policy", "memoryManagerPolicy": "memory-manager-policy",
	"topologyManagerPolicy": "topology-manager-policy", "topologyManagerScope": "topology-manager-scope",
}
