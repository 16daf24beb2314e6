package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// Cluster is a cluster that Slipway has built, or has begun to.
type Cluster struct {
	Name         string
	ControlPlane kinds.ControlPlane
	Records      []schemas.Record
	// Access is what Config.Connect needs to build its providers.
	Access kinds.Access
}

var errNoControlPlane = errors.New("state has no control plane: apply a spec with a control_plane block first")

func (s *Session) errNotOwn() error {
	return fmt.Errorf("this spec has no control plane of its own: it uses the cluster in %s", s.spec.Cluster.Kubeconfig)
}

// Cluster reads the cluster from state. Its first boot may be under way, or have failed.
func (s *Session) Cluster(ctx context.Context) (*Cluster, error) {
	snapshot, err := s.State(ctx)
	if err != nil {
		return nil, err
	}
	if s.spec.Cluster.Kubeconfig != "" {
		return nil, s.errNotOwn()
	}
	get := snapshot.Lookup()
	record, ok := get(controlPlaneKey)
	if !ok {
		return nil, errNoControlPlane
	}
	cp, err := schemas.Decode[kinds.ControlPlane](record.Attrs)
	return &Cluster{s.spec.Cluster.Name, cp, snapshot.Records, s.access(snapshot, get)}, err
}

// RunningCluster is like Cluster, but fails unless the control plane has come up.
func (s *Session) RunningCluster(ctx context.Context) (*Cluster, error) {
	c, err := s.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := c.Access.ControlPlane(); err != nil {
		return nil, errors.New("the control plane has not come up yet: see `slipway status`, and apply again")
	}
	return c, nil
}

// CertificateVersion returns the secret version of a certificate block, which is named NAME or NAME["KEY"],
// after the address of its module if it is in one.
func (c *Cluster) CertificateVersion(name string) (string, error) {
	module, label := schemas.SplitModule(name)
	address, err := schemas.ParseAddress(module.Qualify(kinds.CertificateKind.Type + "." + label))
	for _, r := range c.Records {
		matches := err == nil && r.Key() == schemas.RecordKey{Address: address} &&
			schemas.BlockType(r.Block) == "certificate"
		if version := r.Attrs.Text("version"); matches && version != "" {
			return version, nil
		}
	}
	return "", fmt.Errorf("state has no certificate %q: add its block and apply, or see `slipway state list`", name)
}

// Certificate is a certificate in state.
type Certificate struct {
	Address    string `json:"address"`
	CommonName string `json:"common_name"`
	NotAfter   string `json:"not_after"`
	CA         bool   `json:"ca"`
}

// Certificates lists the certificates, the first to expire first.
func (s *Session) Certificates(ctx context.Context) ([]Certificate, error) {
	snapshot, err := s.State(ctx)
	if err != nil {
		return nil, err
	}
	list := []Certificate{}
	for _, r := range snapshot.Records {
		if end := r.Attrs.Text("not_after"); r.Address.Type == kinds.CertificateKind.Type && end != "" {
			list = append(list,
				Certificate{r.Address.String(), r.Attrs.Text("common_name"), end, r.Attrs["issuer"] == nil})
		}
	}
	slices.SortStableFunc(list, func(x, y Certificate) int { return cmp.Compare(x.NotAfter, y.NotAfter) })
	return list, nil
}

// LocatingVars returns the variables that a later run needs to find the same state. It drops every other --var, since
// its value may be a secret. Call it after Cluster.
func (s *Session) LocatingVars(ctx context.Context) []spec.Var {
	options, named := s.Spec, s.spec.Cluster
	for _, v := range s.Spec.Vars {
		name, _, assigned := strings.Cut(v.Assignment, "=")
		trial := options
		trial.Vars = slices.DeleteFunc(slices.Clone(options.Vars), func(other spec.Var) bool { return other == v })
		// The variables are for a later run, which may have another environment.
		trial.Environ = slices.DeleteFunc(slices.Clone(options.Environ), func(entry string) bool {
			return strings.HasPrefix(entry, "SLIPWAY_VAR_"+name+"=")
		})
		found, place, _ := spec.LoadState(ctx, trial)
		if assigned && place == s.spec.State && found.Name == named.Name && found.Project == named.Project {
			options.Vars = trial.Vars
		}
	}
	return options.Vars
}
