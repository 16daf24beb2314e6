package gce

import (
	"context"
	"slices"
	"strings"
	"sync"

	crm "google.golang.org/api/cloudresourcemanager/v1"
)

// policyVersion is the one that shows conditions. A write of an older version would erase them.
const policyVersion = 3

// policyOf is the IAM policy of one resource. Its functions make one request each.
type policyOf struct {
	service, resource string
	get               func(ctx context.Context) (*crm.Policy, error)
	set               func(ctx context.Context, policy *crm.Policy) error
}

func (p *Provider) readPolicy(ctx context.Context, of policyOf) (*crm.Policy, error) {
	return fetch(ctx, p, call{of.service + ".getIamPolicy", of.resource}, func() (*crm.Policy, error) { return of.get(ctx) })
}

// editPolicy adds and removes members of a role, and leaves everything else as it is. Each attempt starts from a read,
// so a lost reply or another's write costs nothing.
func (p *Provider) editPolicy(ctx context.Context, of policyOf, role string, add, remove []string) error {
	return p.merging(ctx, func() error {
		return p.retry(ctx, call{of.service + ".setIamPolicy", of.resource}, func() error {
			// Our own steps take turns, or they would only spoil each other's etags.
			turn, _ := p.policyLocks.LoadOrStore(of.resource, new(sync.Mutex))
			turn.(*sync.Mutex).Lock()
			defer turn.(*sync.Mutex).Unlock()

			policy, err := p.readPolicy(ctx, of)
			if err != nil || !setMembers(policy, role, add, remove) {
				return err
			}
			policy.Version = policyVersion
			if err := of.set(ctx, policy); err != nil {
				return err
			}
			if len(add) > 0 {
				p.noteIAMChange()
			}
			return nil
		})
	})
}

// holds reports whether a member has a role with no condition.
func holds(policy *crm.Policy, role, member string) bool {
	return slices.ContainsFunc(policy.Bindings, func(b *crm.Binding) bool {
		return b.Role == role && b.Condition == nil && containsFold(b.Members, member)
	})
}

func containsFold(members []string, member string) bool {
	return slices.ContainsFunc(members, func(m string) bool { return strings.EqualFold(m, member) })
}

// setMembers reports whether it changed the policy. It also clears what deleted accounts of those names left behind.
func setMembers(policy *crm.Policy, role string, add, remove []string) (changed bool) {
	var target *crm.Binding
	for _, binding := range policy.Bindings {
		if binding.Role != role || binding.Condition != nil {
			continue
		}
		target = binding
		count := len(binding.Members)
		binding.Members = slices.DeleteFunc(binding.Members, func(member string) bool {
			former, deleted := strings.CutPrefix(member, "deleted:")
			former, _, _ = strings.Cut(former, "?uid=")
			return containsFold(remove, former) || deleted && containsFold(add, former)
		})
		changed = changed || len(binding.Members) < count
	}
	if target == nil {
		target = &crm.Binding{Role: role}
		policy.Bindings = append(policy.Bindings, target)
	}
	for _, member := range add {
		if !holds(policy, role, member) {
			target.Members, changed = append(target.Members, member), true
		}
	}
	policy.Bindings = slices.DeleteFunc(policy.Bindings, func(b *crm.Binding) bool { return len(b.Members) == 0 })
	return changed
}
