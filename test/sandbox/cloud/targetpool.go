package cloud

import (
	"cmp"
	"path"
	"slices"
)

// httpHealthCheck is the legacy check, the only one that a target pool takes.
type httpHealthCheck struct {
	meta
	Host               string `json:"host,omitempty"`
	Port               int    `json:"port"`
	RequestPath        string `json:"requestPath"`
	CheckIntervalSec   int    `json:"checkIntervalSec"`
	TimeoutSec         int    `json:"timeoutSec"`
	HealthyThreshold   int    `json:"healthyThreshold"`
	UnhealthyThreshold int    `json:"unhealthyThreshold"`
}

func httpHealthCheckKind() *kind {
	return &kind{name: "httpHealthCheck", levels: "global", blank: blank[httpHealthCheck]}
}

func (h *httpHealthCheck) uses() []string { return nil }

func (h *httpHealthCheck) prepare(r *call, _ object) {
	fill(&h.Description, "")
	h.Port, h.RequestPath = cmp.Or(h.Port, 80), cmp.Or(h.RequestPath, "/")
	h.CheckIntervalSec, h.TimeoutSec = cmp.Or(h.CheckIntervalSec, 5), cmp.Or(h.TimeoutSec, 5)
	h.HealthyThreshold, h.UnhealthyThreshold = cmp.Or(h.HealthyThreshold, 2), cmp.Or(h.UnhealthyThreshold, 2)
	r.checkBetween("port", h.Port, 1, 65535)
	r.checkBetween("timeoutSec", h.TimeoutSec, 1, h.CheckIntervalSec)
	r.check(h.RequestPath[0] == '/', "requestPath", h.RequestPath, "Must start with a slash.")
}

type targetPool struct {
	meta
	Instances       []string `json:"instances,omitempty"`
	HealthChecks    []string `json:"healthChecks,omitempty"`
	SessionAffinity string   `json:"sessionAffinity"`
}

func targetPoolKind() *kind {
	return &kind{name: "targetPool", levels: "regions", blank: blank[targetPool], actions: map[string]action{
		"addInstance": edit((*targetPool).addInstance), "removeInstance": edit((*targetPool).removeInstance),
	}}
}

// uses leaves out the instances, since a pool may name one that does not exist.
func (t *targetPool) uses() []string { return t.HealthChecks }

func (t *targetPool) prepare(r *call, _ object) {
	fill(&t.Description, "")
	r.choose("sessionAffinity", &t.SessionAffinity, "NONE", "CLIENT_IP", "CLIENT_IP_PROTO")
	r.check(len(t.HealthChecks) <= 1, "healthChecks", t.HealthChecks, "At most one health check may be specified.")
	for i := range t.HealthChecks {
		follow[httpHealthCheck](r, "healthChecks", &t.HealthChecks[i], "httpHealthChecks")
	}
	for i, reference := range t.Instances {
		t.Instances[i] = t.linkTo(r, reference)
		r.authorizeUse("instances", unlink(t.Instances[i]))
	}
}

func (t *targetPool) linkTo(r *call, reference string) string {
	p := r.resolve("instances", reference, "instances")
	zone := path.Base(path.Dir(path.Dir(p)))
	r.check(len(zone) > 2 && regionOf("zones/"+zone) == t.scope, "instances", reference,
		"The instance must be in the pool's region.")
	return link(p)
}

// without returns the pool's instances less those of the request, and then those.
func (t *targetPool) without(r *call) (rest, named []string) {
	var sent struct {
		Instances []struct {
			Instance string `json:"instance"`
		} `json:"instances"`
	}
	r.decode(&sent)
	for _, entry := range sent.Instances {
		named = append(named, t.linkTo(r, entry.Instance))
	}
	return slices.DeleteFunc(slices.Clone(t.Instances), func(l string) bool { return slices.Contains(named, l) }), named
}

func (t *targetPool) addInstance(r *call) {
	rest, named := t.without(r)
	for _, instance := range named {
		r.authorizeUse("instances", unlink(instance))
	}
	t.Instances = slices.Concat(rest, named)
}

func (t *targetPool) removeInstance(r *call) { t.Instances, _ = t.without(r) }

// backends returns the pool's health check, and those of its instances that exist. It is false without a check.
func (t *targetPool) backends(c *Cloud) (check HealthCheck, found []*instance, checked bool) {
	for _, l := range t.Instances {
		if i, ok := c.at(l).(*instance); ok {
			found = append(found, i)
		}
	}
	h, ok := c.at(first(t.HealthChecks)).(*httpHealthCheck)
	if !ok {
		return check, nil, false
	}
	return HealthCheck{Protocol: "HTTP", Port: h.Port, Path: h.RequestPath}, found, true
}

// followBackend finds a new rule's target pool or backend service. For a pool it returns an empty service.
func (f *forwardingRule) followBackend(r *call) *backendService {
	if f.Target != "" {
		pool := follow[targetPool](r, "target", &f.Target, "targetPools")
		r.check(pool.scope == f.scope && f.Scheme == external && f.BackendService == "" && len(f.Ports) == 0,
			"target", f.Target,
			"A target pool takes an EXTERNAL rule in its region, with a port range and no backend service.")
		return new(backendService)
	}
	s := follow[backendService](r, "backendService", &f.BackendService, "backendServices")
	r.check(s.scope == f.scope && s.Scheme == f.Scheme && (s.Protocol == f.Protocol || s.Protocol == "UNSPECIFIED"),
		"backendService", f.BackendService,
		"The backend service must have the rule's region, load balancing scheme and protocol.")
	return s
}
