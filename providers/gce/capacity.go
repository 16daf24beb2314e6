package gce

import (
	"context"
	"maps"
	"net/url"
	"strings"
	"sync"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// disabledIn returns the API that an ErrorInfo names. Its project may be the credentials' quota project, and not the
// cluster's.
func disabledIn(info map[string]any) kinds.DisabledAPI {
	metadata, _ := info["metadata"].(map[string]any)
	service, _ := metadata["service"].(string)
	consumer, _ := metadata["consumer"].(string)
	return kinds.DisabledAPI{Service: service, Project: strings.TrimPrefix(consumer, "projects/")}
}

// DisabledAPI returns the API that an error says is not enabled, if it says that.
func (*Provider) DisabledAPI(err error) (kinds.DisabledAPI, bool) { return disabledAPI(err) }

// capacityReads gathers the answers of reads that run at once.
type capacityReads struct {
	kinds.Capacity
	reads errgroup.Group
	mu    sync.Mutex
}

// ask starts a read. The read returns a function that stores its answer, which is called under the lock.
func (q *capacityReads) ask(check schemas.Check, read func() (store func(), err error)) {
	q.reads.Go(func() error {
		store, err := read()
		q.mu.Lock()
		defer q.mu.Unlock()
		// An apply can do without the API that reads an organisation's policies.
		if api, disabled := disabledAPI(err); disabled && check != schemas.OrgPolicy {
			q.Disabled = append(q.Disabled, api)
		} else if err != nil {
			q.Unread = append(q.Unread, kinds.Unread{Check: check, Err: err})
		} else {
			store()
		}
		return nil
	})
}

// Capacity answers an inquiry, with one request for each of its items.
func (p *Provider) Capacity(ctx context.Context, project string, inquiry kinds.Inquiry) kinds.Capacity {
	q := &capacityReads{Capacity: kinds.Capacity{
		Offers: map[kinds.Offer]kinds.Offered{}, Quotas: map[string]map[string]kinds.Quota{},
		Free: map[string]map[string]int64{}, OrgPolicies: map[kinds.Constraint]kinds.OrgPolicy{},
		Architectures: map[string]string{},
	}}
	q.reads.SetLimit(readsPerList)
	for _, offer := range inquiry.Offers {
		check := schemas.MachineType
		if offer.GPU {
			check = schemas.GPUType
		}
		q.ask(check, func() (func(), error) {
			offered, err := p.offered(ctx, project, offer)
			return func() { q.Offers[offer] = offered }, err
		})
	}
	for _, region := range inquiry.Regions {
		q.ask(schemas.Quota, func() (func(), error) {
			if region == kinds.WholeProject {
				live := new(pb.Project)
				err := p.getMessage(ctx, call{"compute.projects.get", "projects/" + project}, nil, live)
				quotas := quotasOf(live.GetQuotas())
				return func() { q.Quotas[region], q.ProjectSwitches = quotas, switchesOf(live) }, err
			}
			live, at := new(pb.Region), ref{project: project, region: region}
			err := p.getMessage(ctx, call{"compute.regions.get", at.scope()}, nil, live)
			return func() { q.Quotas[region] = quotasOf(live.GetQuotas()) }, err
		})
	}
	for _, constraint := range inquiry.Constraints {
		q.ask(schemas.OrgPolicy, func() (func(), error) {
			policy, err := p.orgPolicy(ctx, constraint)
			return func() { q.OrgPolicies[constraint] = policy }, err
		})
	}
	for _, id := range inquiry.Images {
		q.ask(schemas.MachineType, func() (func(), error) {
			live := new(pb.Image)
			err := p.getMessage(ctx, call{"compute.images.get", id}, nil, live)
			return func() { q.Architectures[id] = stated(live.GetArchitecture()) }, err
		})
	}
	for _, id := range inquiry.Subnetworks {
		q.ask(schemas.RangeRoom, func() (func(), error) {
			free, err := p.freeAddresses(ctx, id)
			return func() { q.Free[id] = free }, err
		})
	}
	for _, on := range inquiry.Policies {
		grant := kinds.Grant{On: on}
		q.ask(schemas.APIEnabled, func() (func(), error) {
			_, err := p.readPolicy(ctx, p.grantPolicy(grant.ID(project), grant, notFound))
			if classify(err) == notFound { // only an enabled API answers "not found"
				err = nil
			}
			return func() {}, err
		})
	}
	for _, grant := range inquiry.Buckets {
		q.ask(schemas.BucketExists, func() (func(), error) {
			_, err := p.readPolicy(ctx, p.bucketPolicy(grant.Bucket))
			if classify(err) == notFound {
				missing := NoBucketError{grant.Bucket, project, grant.Region}
				return func() { q.NoBuckets = append(q.NoBuckets, missing) }, nil
			}
			if IsDenied(err) { // the bucket exists, but this identity may only plan
				err = nil
			}
			return func() {}, err
		})
	}
	if inquiry.Storage {
		q.ask(schemas.APIEnabled, func() (func(), error) {
			err := p.retry(ctx, call{"storage.buckets.list", "projects/" + project}, func() error {
				_, err := p.storage.Buckets.List(project).MaxResults(1).Context(ctx).Do()
				return err
			})
			if IsDenied(err) { // this identity may only plan
				err = nil
			}
			return func() {}, err
		})
	}
	_ = q.reads.Wait() // each error is in Unread
	return q.Capacity
}

func (p *Provider) offered(ctx context.Context, project string, offer kinds.Offer) (kinds.Offered, error) {
	at := ref{project: project, zone: offer.Zone, collection: "machineTypes", name: offer.Name}
	machine := new(pb.MachineType)
	var answer proto.Message = machine
	if offer.GPU {
		at.collection, answer = "acceleratorTypes", new(pb.AcceleratorType)
	}
	err := p.getMessage(ctx, at.call("get"), nil, answer)
	if classify(err) == notFound {
		return kinds.Offered{}, nil
	}
	offered := kinds.Offered{
		Exists: true, Architecture: stated(machine.GetArchitecture()), CPUs: int64(machine.GetGuestCpus()),
		Shared: machine.GetIsSharedCpu(), MemoryMB: int64(machine.GetMemoryMb()),
	}
	for _, gpus := range machine.GetAccelerators() {
		offered.GPUs += int64(gpus.GetGuestAcceleratorCount())
	}
	return offered, err
}

func stated(architecture string) string {
	return strings.TrimPrefix(architecture, "ARCHITECTURE_UNSPECIFIED")
}

func quotasOf(live []*pb.Quota) map[string]kinds.Quota {
	quotas := map[string]kinds.Quota{}
	for _, quota := range live {
		const unlimited = 1 << 53 // Google writes "no limit" as -1, or as a number that no int64 holds
		limit := min(quota.GetLimit(), unlimited)
		if limit < 0 {
			limit = unlimited
		}
		quotas[quota.GetMetric()] = kinds.Quota{Limit: int64(limit), Usage: int64(quota.GetUsage())}
	}
	return quotas
}

// switchesOf leaves out the rest of the project's metadata, which may hold secrets.
func switchesOf(project *pb.Project) map[string]string {
	switches := metadataOf(project.GetCommonInstanceMetadata())
	maps.DeleteFunc(switches, func(key, _ string) bool { return !strings.HasPrefix(key, "enable-") })
	return switches
}

func (p *Provider) freeAddresses(ctx context.Context, id string) (map[string]int64, error) {
	live, free := new(pb.Subnetwork), map[string]int64{}
	err := p.getMessage(ctx, call{"compute.subnetworks.get", id}, url.Values{"views": {"WITH_UTILIZATION"}}, live)
	for _, use := range live.GetUtilizationDetails().GetIpv4Utilizations() {
		free[use.GetRangeName()] = use.GetTotalFreeIp()
	}
	return free, err
}
