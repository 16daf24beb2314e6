package gce

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// inventoried are the collections whose objects bear a mark, and whether each lies in regions or zones. Service
// accounts are left out, since a list may show one long after its deletion.
var inventoried = []struct {
	kind       *schemas.Kind
	collection string
	scoped     bool
}{
	{kinds.NetworkKind, "networks", false}, {kinds.FirewallKind, "firewalls", false}, {kinds.InstanceTemplateKind, "instanceTemplates", false},
	{kinds.SubnetworkKind, "subnetworks", true}, {kinds.RouterKind, "routers", true}, {kinds.AddressKind, "addresses", true},
	{kinds.InstanceKind, "instances", true}, {kinds.DiskKind, "disks", true}, {kinds.ManagedGroupKind, "instanceGroupManagers", true},
	{kinds.InstanceGroupKind, "instanceGroups", true}, {kinds.HealthCheckKind, "healthChecks", true},
	{kinds.BackendServiceKind, "backendServices", true}, {kinds.ForwardingRuleKind, "forwardingRules", true},
}

// Inventory lists the objects of a project that have the mark of any cluster with the owner's name, in every zone. A
// list that this identity may not read, or whose API is off, counts as empty: planning says so where it matters.
func (p *Provider) Inventory(ctx context.Context, project, region string) (inventory kinds.Inventory, err error) {
	var mu sync.Mutex
	var lists errgroup.Group
	add := func(kind *schemas.Kind, id string, mark schemas.Owner) {
		if mu.Lock(); mark.Cluster == p.owner.Cluster {
			inventory.Marked = append(inventory.Marked, kinds.Marked{Object: schemas.Object{Type: kind.Type, ID: id}, Owner: mark})
		}
		mu.Unlock()
	}
	for _, c := range inventoried {
		lists.Go(func() error {
			// Google filters, since a project may have thousands of machines. A description may have several lines.
			query := url.Values{"filter": {`description eq "[\s\S]*` + markPrefix + p.owner.Cluster + ` uid=.*"`}}
			if !c.scoped {
				query.Set("fields", "nextPageToken,items(selfLink,description)")
			}
			all, err := p.listSummaries(ctx, ref{project: project, collection: c.collection}, region, c.scoped, query)
			for _, live := range all {
				add(c.kind, idOf(live.SelfLink), markOf(live.Description))
			}
			return ignoreDeniedOrDisabled(err)
		})
	}
	lists.Go(func() error {
		secrets, err := p.listSecrets(ctx, "projects/"+project)
		for name, live := range secrets {
			add(kinds.SecretKind, kinds.Secret{Name: name}.ID(project), schemas.Owner{Cluster: live.Labels[clusterLabel], UID: live.Labels[uidLabel]})
		}
		return ignoreDeniedOrDisabled(err)
	})
	err = lists.Wait()
	slices.SortFunc(inventory.Marked, func(a, b kinds.Marked) int {
		return cmp.Or(strings.Compare(a.Type, b.Type), strings.Compare(a.ID, b.ID))
	})
	return inventory, err
}

func ignoreDeniedOrDisabled(err error) error {
	if _, off := DisabledAPI(err); off || IsDenied(err) {
		return nil
	}
	return err
}

// NewestVersions returns the newest version of each secret, unless it has none or that has been destroyed.
func (p *Provider) NewestVersions(ctx context.Context, secrets []string) (map[string]string, error) {
	versions := make([]string, len(secrets))
	var reads errgroup.Group
	for i, id := range secrets {
		reads.Go(func() error {
			live, err := p.secretVersion(ctx, id+"/versions/latest")
			if err == nil && live.State != "DESTROYED" {
				versions[i] = id + "/versions/" + nameOf(live.Name)
			} else if classify(err) == notFound {
				return nil
			}
			return ignoreDeniedOrDisabled(err)
		})
	}
	err := reads.Wait()
	newest := map[string]string{}
	for i, version := range versions {
		if version != "" {
			newest[secrets[i]] = version
		}
	}
	return newest, err
}
