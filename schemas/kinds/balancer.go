package kinds

import "github.com/slipway-dev/slipway/schemas"

// The kinds that make up a regional passthrough load balancer.
var (
	InstanceGroupKind  = declare[InstanceGroup](schemas.Kind{Type: "gce_instance_group", Provider: GCE})
	HealthCheckKind    = declare[HealthCheck](schemas.Kind{Type: "gce_health_check", Provider: GCE, CreateFirst: true})
	BackendServiceKind = declare[BackendService](schemas.Kind{Type: "gce_backend_service", Provider: GCE})
	ForwardingRuleKind = declare[ForwardingRule](schemas.Kind{Type: "gce_forwarding_rule", Provider: GCE})
)

// InstanceGroup is an unmanaged group.
type InstanceGroup struct {
	Name    string `json:"name" slipway:"replace"`
	Zone    string `json:"zone" slipway:"replace"`
	Network string `json:"network" slipway:"replace"`
	// Instances may have been replaced since the plan read them, so an update lists the group again.
	Instances []string `json:"instances" slipway:"set"`
	Compute
}

// ID implements schemas.Config.
func (g InstanceGroup) ID(project string) string {
	return zonal(project, g.Zone, "instanceGroups", g.Name)
}

// HealthCheck is a regional HTTPS health check. Without a Path it asks only for the TLS handshake.
type HealthCheck struct {
	Name               string `json:"name" slipway:"replace"`
	Region             string `json:"region" slipway:"replace"`
	Port               int64  `json:"port"`
	Path               string `json:"path"`
	IntervalSeconds    int64  `json:"interval_seconds"`
	TimeoutSeconds     int64  `json:"timeout_seconds"`
	HealthyThreshold   int64  `json:"healthy_threshold"`
	UnhealthyThreshold int64  `json:"unhealthy_threshold"`
	Compute
}

// ID implements schemas.Config.
func (h HealthCheck) ID(project string) string {
	return regional(project, h.Region, "healthChecks", h.Name)
}

// BackendService spreads TCP connections over instance groups.
type BackendService struct {
	Name   string `json:"name" slipway:"replace"`
	Region string `json:"region" slipway:"replace"`
	Scheme string `json:"scheme" slipway:"replace"` // INTERNAL or EXTERNAL
	// Network is that of the groups, which cannot be replaced while the service uses them. Google takes it only
	// for an internal service.
	Network     string   `json:"network" slipway:"replace,local"`
	HealthCheck string   `json:"health_check"`
	Groups      []string `json:"groups" slipway:"set"`
	Compute
}

// ID implements schemas.Config.
func (b BackendService) ID(project string) string {
	return regional(project, b.Region, "backendServices", b.Name)
}

// ForwardingRule sends TCP ports of an address to a backend service. It is internal if it has a subnetwork.
type ForwardingRule struct {
	Name           string   `json:"name" slipway:"replace"`
	Region         string   `json:"region" slipway:"replace"`
	Subnetwork     string   `json:"subnetwork" slipway:"replace"`
	Address        string   `json:"address" slipway:"replace"` // the IP, which is what Google returns
	Ports          []string `json:"ports" slipway:"set,replace"`
	BackendService string   `json:"backend_service" slipway:"replace"`
	Compute
}

// ID implements schemas.Config.
func (f ForwardingRule) ID(project string) string {
	return regional(project, f.Region, "forwardingRules", f.Name)
}
