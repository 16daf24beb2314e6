// Package cloud stands in for the REST APIs of Compute Engine, IAM, Resource Manager and Secret Manager. It
// accepts any project id, keeps everything in memory, and refuses whatever it does not implement.
package cloud

import (
	"errors"
	"net/http"
	"time"
)

// Options configure a Cloud.
type Options struct {
	Latency       time.Duration // added to every request
	OperationTime time.Duration // how long a compute operation is RUNNING
	Host          Host          // nil means that instances are records only
	// HideNewAccounts makes a new service account seem not to exist for its first so many uses.
	HideNewAccounts int
}

// Cloud is an http.Handler for all the APIs, under their usual paths.
type Cloud struct{}

var errUnwritten = errors.New("not implemented")

// New returns an empty cloud.
func New(Options) *Cloud { return &Cloud{} }

func (c *Cloud) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusNotImplemented)
}

// Close ends background work. No Host method is called once it returns.
func (c *Cloud) Close() {}

// Instance returns the machine with that id, as it is now.
func (c *Cloud) Instance(id uint64) (Instance, bool) { return Instance{}, false }

// Instances returns the machines of all projects.
func (c *Cloud) Instances() []Instance { return nil }

// Subnetworks returns the subnetworks of all projects.
func (c *Cloud) Subnetworks() []Subnetwork { return nil }

// Firewalls returns the firewall rules of all projects.
func (c *Cloud) Firewalls() []Firewall { return nil }

// Routes returns the routes of all projects.
func (c *Cloud) Routes() []Route { return nil }

// Balancers returns the load balancers of all projects.
func (c *Cloud) Balancers() []Balancer { return nil }

// Allows reports whether firewall rules let a new connection through.
func (c *Cloud) Allows(from Source, to Instance, protocol string, port int) bool { return false }

// AccessSecret reads projects/P/secrets/S/versions/N as the instance would.
func (c *Cloud) AccessSecret(as Instance, version string) ([]byte, error) { return nil, errUnwritten }

// Permits reports whether the instance's scopes and project grants give it a permission, such as compute.instances.get.
func (c *Cloud) Permits(as Instance, permission string) bool { return false }

// Token returns a bearer token for the instance's service account.
func (c *Cloud) Token(as Instance) (string, error) { return "", errUnwritten }

// SetGuestAttribute writes a guest attribute from inside the instance.
func (c *Cloud) SetGuestAttribute(as Instance, namespace, key, value string) error {
	return errUnwritten
}

// AppendSerial adds to the output of the instance's first serial port.
func (c *Cloud) AppendSerial(as Instance, text string) {}

// SetHealth records the result of probing a backend of Balancer.BackendService. Backends start unhealthy.
func (c *Cloud) SetHealth(backendService string, backend Instance, healthy bool) {}

// CreateRoute makes a route with the instance's permissions, from Name, Network, Description, Destination, Priority and NextHopInstance.
func (c *Cloud) CreateRoute(as Instance, route Route) error { return errUnwritten }

// DeleteRoute removes a route of the instance's project, with the instance's permissions.
func (c *Cloud) DeleteRoute(as Instance, name string) error { return errUnwritten }

// Requests returns the requests received since the last reset.
func (c *Cloud) Requests() []Request { return nil }

// ResetRequests empties the request log.
func (c *Cloud) ResetRequests() {}

// Inventory lists the path of every live object of a project, and its IAM grants.
func (c *Cloud) Inventory(project string) []string { return nil }

// PublishImage makes a new image the newest of its family.
func (c *Cloud) PublishImage(project, family, name string) {}

// Inject adds a fault, and returns a function that removes it.
func (c *Cloud) Inject(Fault) (remove func()) { return func() {} }

// SetUnreachable makes aggregated lists leave a zone out and say so.
func (c *Cloud) SetUnreachable(zone string, unreachable bool) {}
