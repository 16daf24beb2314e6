package gce

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	crm "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iam/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.IdentityPoolKind, func(p *Provider) handler {
		return identityPools{p.iam.Projects.Locations.WorkloadIdentityPools}
	})
}

// identityPools handles a pool and its provider. Google deletes both softly, and keeps their names for 30 days.
type identityPools struct {
	*iam.ProjectsLocationsWorkloadIdentityPoolsService
}

const softlyDeleted = "DELETED"

// livePool is what Google has. Either part may be nil, or deleted.
type livePool struct {
	*iam.WorkloadIdentityPool
	provider *iam.WorkloadIdentityPoolProvider
	others   []string
}

func (h identityPools) read(ctx context.Context, p *Provider, id string) (live livePool, err error) {
	live.WorkloadIdentityPool, err = fetch(ctx, p, call{"iam.workloadIdentityPools.get", id},
		func() (*iam.WorkloadIdentityPool, error) { return h.Get(id).Context(ctx).Do() })
	if classify(err) == notFound {
		return livePool{}, nil
	} else if err != nil || !live.active() {
		return live, err
	}
	list := call{"iam.workloadIdentityPools.providers.list", id}
	err = p.eachPage(ctx, list, func(token string) (int, string, error) {
		page, err := h.Providers.List(id).ShowDeleted(true).PageToken(token).Context(ctx).Do()
		if err != nil {
			return 0, "", err
		}
		for _, provider := range page.WorkloadIdentityPoolProviders {
			if name := path.Base(provider.Name); name == kinds.IdentityProvider {
				live.provider = provider
			} else if provider.State != softlyDeleted {
				live.others = append(live.others, name)
			}
		}
		return len(page.WorkloadIdentityPoolProviders), page.NextPageToken, nil
	})
	return live, err
}

func (l livePool) active() bool { return l.WorkloadIdentityPool != nil && l.State != softlyDeleted }

// foreign ignores the cluster's uid, since a cluster that is made again must take its predecessor's pool. One that
// has lost its mark is still ours while it trusts a key that state has for it.
func (l livePool) foreign(o owner, recorded schemas.Attrs) bool {
	if l.WorkloadIdentityPool == nil || markOf(l.Description).Cluster == o.Cluster {
		return false
	}
	isRecorded := func(key string) bool { return slices.Contains(recorded.Texts("public_keys"), key) }
	return l.Name != recorded.Text("full_name") || !slices.ContainsFunc(l.config().PublicKeys, isRecorded)
}

func (l livePool) config() kinds.IdentityPool {
	pool := kinds.IdentityPool{
		Name: path.Base(l.Name), FullName: l.Name, Disabled: l.Disabled, OtherProviders: l.others,
	}
	if p := l.provider; p != nil && p.State != softlyDeleted && p.Oidc != nil {
		pool.Issuer, pool.PublicKeys = p.Oidc.IssuerUri, decodeKeySet(p.Oidc.JwksJson)
		pool.Mapping, pool.Condition, pool.Audiences = p.AttributeMapping, p.AttributeCondition, p.Oidc.AllowedAudiences
		pool.Disabled = l.Disabled || p.Disabled
	}
	return pool
}

func (h identityPools) observe(ctx context.Context, v *view, q schemas.Query) (seen schemas.Observation, _ error) {
	live, err := h.read(ctx, v.Provider, q.ID)
	if err != nil {
		return skipIfDenied(q, "iam.workloadIdentityPools", err)
	} else if foreign := live.foreign(v.owner, recorded(q)); foreign || live.active() {
		return schemas.Observation{Exists: true, Ours: !foreign, Attrs: attrsOf(live.config())}, nil
	}
	// With the number, a plan can show each principal.
	id := projectOf(q.ID)
	project, err := fetch(ctx, v.Provider, call{"resourcemanager.projects.get", "projects/" + id},
		func() (*crm.Project, error) { return v.resourceManager.Projects.Get(id).Context(ctx).Do() })
	if err == nil {
		name := strings.Replace(q.ID, "/"+id+"/", "/"+strconv.FormatInt(project.ProjectNumber, 10)+"/", 1)
		seen.Predicted = schemas.Attrs{"full_name": schemas.String(name)}
	}
	return seen, err
}

func (h identityPools) create(ctx context.Context, s *step) (schemas.Attrs, error) {
	return h.update(ctx, s)
}

func (h identityPools) delete(ctx context.Context, s *step) error {
	_, err := h.update(ctx, s)
	return err
}

// poolWrite is the Do method of a call.
type poolWrite func(...googleapi.CallOption) (*iam.Operation, error)

// update reads the pool and makes one write, until there is none to make. So it is safe after a lost reply or a kill.
func (h identityPools) update(ctx context.Context, s *step) (schemas.Attrs, error) {
	const mostWrites = 250 // a pool may have 200 providers
	for range mostWrites {
		var live livePool
		operation, err := fetch(ctx, s.Provider, call{"iam.workloadIdentityPools.update", s.ID},
			func() (_ *iam.Operation, err error) {
				if live, err = h.read(ctx, s.Provider, s.ID); err != nil {
					return nil, err
				} else if live.foreign(s.owner, s.Before) {
					return nil, s.leaveAlone()
				}
				write, err := h.next(ctx, s, live)
				if write == nil {
					return nil, err
				}
				operation, err := write()
				if class := classify(err); class == alreadyExists || class == stale { // an earlier write is under way
					return nil, retryable{toRefusal(err)}
				}
				return operation, err
			})
		switch {
		case err != nil || operation == nil && s.Action == schemas.Delete:
			return nil, err
		case operation == nil:
			return attrsOf(live.config()), nil
		}
		if err := h.await(ctx, s, operation); err != nil {
			return nil, err
		}
		s.noteIAMChange()
	}
	return nil, fmt.Errorf("%s does not stay as it is written: stop what else changes it, then apply again", s.ID)
}

// next returns nil if the pool is as the step wants it. A pool is disabled before it is deleted, and enabled only once
// it has today's keys, so that bringing it back never makes Google trust an old one.
func (h identityPools) next(ctx context.Context, s *step, live livePool) (poolWrite, error) {
	setDisabled := func(disabled bool) poolWrite {
		pool := &iam.WorkloadIdentityPool{Description: s.owner.mark(), Disabled: disabled}
		return h.Patch(s.ID, pool).UpdateMask("description,disabled").Context(ctx).Do
	}
	switch deleting := s.Action == schemas.Delete; {
	case deleting && !live.active():
		return nil, nil
	case deleting && (!live.Disabled || live.Description != s.owner.mark()):
		return setDisabled(true), nil
	case deleting:
		return h.Delete(s.ID).Context(ctx).Do, nil
	case live.WorkloadIdentityPool == nil:
		parent, pool := path.Dir(path.Dir(s.ID)), &iam.WorkloadIdentityPool{Description: s.owner.mark()}
		return h.Create(parent, pool).WorkloadIdentityPoolId(path.Base(s.ID)).Context(ctx).Do, nil
	case !live.active():
		return h.Undelete(s.ID, &iam.UndeleteWorkloadIdentityPoolRequest{}).Context(ctx).Do, nil
	case len(live.others) > 0:
		return h.Providers.Delete(s.ID + "/providers/" + live.others[0]).Context(ctx).Do, nil
	}
	write, err := h.nextForProvider(ctx, s, live)
	if write == nil && err == nil && (live.Disabled || live.Description != s.owner.mark()) {
		write = setDisabled(false)
	}
	return write, err
}

func (h identityPools) nextForProvider(ctx context.Context, s *step, live livePool) (poolWrite, error) {
	want, err := decodeKnown[kinds.IdentityPool](s.After)
	if err != nil {
		return nil, err
	}
	keys, err := encodeKeySet(want.PublicKeys)
	if err != nil {
		return nil, err
	}
	name, provider := s.ID+"/providers/"+kinds.IdentityProvider, &iam.WorkloadIdentityPoolProvider{
		AttributeMapping: want.Mapping, AttributeCondition: want.Condition,
		Oidc: &iam.Oidc{IssuerUri: want.Issuer, JwksJson: keys, AllowedAudiences: want.Audiences},
	}
	want.FullName, want.Disabled = live.Name, live.Disabled
	switch {
	case live.provider == nil:
		return h.Providers.Create(s.ID, provider).WorkloadIdentityPoolProviderId(path.Base(name)).Context(ctx).Do, nil
	case live.provider.State == softlyDeleted:
		return h.Providers.Undelete(name, &iam.UndeleteWorkloadIdentityPoolProviderRequest{}).Context(ctx).Do, nil
	case live.provider.Disabled || !schemas.Equal(attrsOf(want), attrsOf(live.config())):
		const fields = "attributeMapping,attributeCondition,disabled,oidc.issuerUri,oidc.jwksJson,oidc.allowedAudiences"
		return h.Providers.Patch(name, provider).UpdateMask(fields).Context(ctx).Do, nil
	}
	return nil, nil
}

func (h identityPools) await(ctx context.Context, s *step, operation *iam.Operation) error {
	name := operation.Name
	return poll(ctx, s.ID, func(ctx context.Context) (_ bool, err error) {
		if !operation.Done {
			operation, err = fetch(ctx, s.Provider, call{"iam.workloadIdentityPools.operations.get", s.ID},
				func() (*iam.Operation, error) { return h.Operations.Get(name).Context(ctx).Do() })
		}
		if err == nil && operation.Error != nil {
			err = fmt.Errorf("changing %s: %s", s.ID, operation.Error.Message)
		}
		return err == nil && operation.Done, err
	})
}
