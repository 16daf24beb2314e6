package cloud

import (
	"cmp"
	"path"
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

// targetPool is only stored: no traffic goes through it.
type targetPool struct {
	meta
	Instances       []string `json:"instances,omitempty"`
	HealthChecks    []string `json:"healthChecks,omitempty"`
	SessionAffinity string   `json:"sessionAffinity"`
}

func targetPoolKind() *kind {
	return &kind{name: "targetPool", levels: "regions", blank: blank[targetPool]}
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
		p := r.resolve("instances", reference, "instances")
		zone := path.Base(path.Dir(path.Dir(p)))
		r.check(len(zone) > 2 && regionOf("zones/"+zone) == t.scope, "instances", reference,
			"The instance must be in the pool's region.")
		t.Instances[i] = link(p)
	}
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
