package engine_test

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// fakeAPI is what a Kubernetes cluster holds. It outlasts a session.
type fakeAPI struct {
	mu      sync.Mutex
	objects map[string]kinds.Marked
	// hooks has the name of each hook that was run, and helm the release that Helm has, if any.
	hooks []string
	helm  *kinds.HelmRelease
	// unread says why no generated value can be read.
	unread string
	// broken is the ID of an object that cannot be written.
	broken string
	// newer is the answer to MadeSince.
	newer []string
	// down fails every read, and refusal every dry run.
	down, refusal error
}

// fakeObjects is one session's connection to a fakeAPI.
type fakeObjects struct {
	*fakeAPI
	access kinds.Access
}

func (f fakeObjects) Observe(_ context.Context, queries []schemas.Query) (seen []schemas.Observation) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, query := range queries {
		live, exists := f.objects[query.ID]
		one := schemas.Observation{
			Err: f.down, Exists: exists, Ours: live.Owner == f.access.Owner, Mark: live.Owner, Attrs: live.Attrs,
		}
		if kinds.ParseIdentity(query.ID).Kind == "PersistentVolume" {
			one.Holds = "the volume's data"
		}
		seen = append(seen, one)
	}
	return seen
}

func (f fakeObjects) Apply(_ context.Context, step schemas.Step) (schemas.Attrs, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, hook := range kinds.HooksOf(step.Action, step.Before, step.After) {
		f.hooks = append(f.hooks, hook.Text("metadata", "name"))
	}
	if step.ID == f.broken {
		return nil, errors.New("it is broken")
	}
	if step.Action == schemas.Delete {
		delete(f.objects, step.ID)
		return nil, nil
	}
	attrs := maps.Clone(step.After)
	maps.DeleteFunc(attrs, func(_ string, value schemas.Value) bool { return schemas.HasUnknown(value) })
	attrs["uid"] = schemas.String("uid of " + step.ID)
	if step.Address.Type == kinds.HooksKind.Type {
		attrs["run"] = schemas.String(step.RequestID)
	}
	object := schemas.Object{Type: step.Address.Type, ID: step.ID}
	f.objects[step.ID] = kinds.Marked{Object: object, Owner: f.access.Owner, Attrs: attrs}
	return attrs, nil
}

func (f fakeObjects) Inventory(context.Context) ([]kinds.Marked, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.down != nil {
		return nil, f.down
	}
	return slices.Collect(maps.Values(f.objects)), nil
}

func (f fakeObjects) DryRun(_ context.Context, steps []schemas.Step) []error {
	return slices.Repeat([]error{f.refusal}, len(steps))
}

func (f fakeObjects) MadeSince(context.Context, time.Time) ([]string, error) { return f.newer, f.down }

func (f fakeObjects) BalancedServices(context.Context) ([]kinds.BalancedService, error) {
	return nil, f.down
}

func (fakeObjects) Cascades(_ context.Context, doomed []schemas.Attrs) []schemas.Cascade {
	return make([]schemas.Cascade, len(doomed))
}

func (fakeObjects) Facts(context.Context, kinds.ClusterInquiry) (none kinds.ClusterFacts) {
	return none
}

func (f fakeObjects) Releases(_ context.Context, inquiries []kinds.ReleaseInquiry) (all []kinds.ReleaseFacts) {
	if f.unread != "" {
		return slices.Repeat([]kinds.ReleaseFacts{{Asked: true, Unread: f.unread}}, len(inquiries))
	}
	for _, inquiry := range inquiries {
		store := f.secret(inquiry.Namespace, kinds.StoreName(inquiry.Name), kinds.StoreKey)
		secrets := map[kinds.Identity]schemas.Map{}
		for _, identity := range inquiry.Secrets {
			manifest, _ := schemas.Reveal(f.objects[identity.ID()].Attrs["manifest"]).(schemas.Map)
			secrets[identity] = manifest.Map("data")
		}
		all = append(all, kinds.ReleaseFacts{Asked: true, Store: []byte(store), Secrets: secrets, Helm: f.helm})
	}
	return all
}

// secret returns one value of a Secret, or "".
func (f *fakeAPI) secret(namespace, name, key string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	live := f.objects[kinds.Identity{Kind: "Secret", Namespace: namespace, Name: name}.ID()]
	encoded := schemas.Text(schemas.Reveal(live.Attrs.Map("manifest").At("data", key)))
	value, _ := base64.StdEncoding.DecodeString(encoded)
	return string(value)
}

func (f fakeObjects) Events(context.Context) (string, error)         { return "", f.down }
func (f fakeObjects) SecretValues(context.Context) ([]string, error) { return nil, f.down }
