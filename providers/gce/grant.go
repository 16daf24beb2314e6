package gce

import (
	"context"
	"fmt"
	"slices"
	"strings"

	crm "google.golang.org/api/cloudresourcemanager/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.GrantKind, func(*Provider) handler { return grants{} })
}

// grants handles a principal's role in the IAM policy of a project, secret, service account or Cloud KMS key.
type grants struct{}

func grantOf(attrs schemas.Attrs) kinds.Grant {
	return kinds.Grant{
		Role: attrs.Text("role"), Principal: attrs.Text("member"), On: attrs.Text("on"), Only: attrs.Texts("only"),
	}
}

// conditionOf returns nil for a grant that covers everything. A binding is known by its expression, so a grant that
// exists is lost if this words it differently.
func conditionOf(grant kinds.Grant) *crm.Expr {
	var terms []string
	for _, only := range slices.Sorted(slices.Values(grant.Only)) {
		collection, name, _ := strings.Cut(only, "/")
		if prefix, open := strings.CutSuffix(name, "*"); open {
			terms = append(terms, fmt.Sprintf(`resource.name.extract("/%s/{name}").startsWith(%q)`, collection, prefix))
		} else {
			terms = append(terms, fmt.Sprintf(`resource.name.endsWith(%q)`, "/"+only))
		}
	}
	if terms == nil {
		return nil
	}
	return &crm.Expr{
		Title:      "Only the machines and disks of a Slipway cluster",
		Expression: "(" + strings.Join(terms, " || ") + `) && resource.name.extract("--etcd-{index}") == ""`,
	}
}

// grantPolicy returns the policy that holds a grant. missing is what it means if that is of an account that IAM lacks.
func (p *Provider) grantPolicy(id string, grant kinds.Grant, missing class) policyAPI {
	switch {
	case grant.On == "", grant.On == "projects/"+projectOf(id):
		return p.projectPolicy(projectOf(id))
	case strings.Contains(grant.On, "/serviceAccounts/"):
		return p.accountPolicy(grant.On, missing)
	case strings.Contains(grant.On, "/cryptoKeys/"):
		return p.keyPolicy(grant.On)
	}
	return p.secretPolicy(grant.On)
}

func (grants) observe(ctx context.Context, v *view, q schemas.Query) (schemas.Observation, error) {
	grant := grantOf(q.Attrs)
	of := v.grantPolicy(q.ID, grant, notFound)
	policy, err := readOnce(v, of.resource, func() (*crm.Policy, error) { return v.readPolicy(ctx, of) })
	if grant.On != "" && classify(err) == notFound {
		return schemas.Observation{}, nil
	}
	if err != nil || !hasRoleIf(policy, conditionOf(grant), grant.Role, grant.Principal) {
		return schemas.Observation{}, err
	}
	return schemas.Observation{Exists: true, Ours: true, Attrs: attrsOf(grant)}, nil
}

func (grants) create(ctx context.Context, s *step) (schemas.Attrs, error) {
	grant := grantOf(s.After)
	of := s.grantPolicy(s.ID, grant, unknownAccount)
	err := s.rewritePolicy(ctx, of, true, func(policy *crm.Policy) bool {
		return setPrincipals(policy, conditionOf(grant), grant.Role, []string{grant.Principal}, nil)
	})
	if err != nil {
		return nil, err
	}
	return attrsOf(grant), nil
}

func (h grants) update(ctx context.Context, s *step) (schemas.Attrs, error) { return h.create(ctx, s) }

func (grants) delete(ctx context.Context, s *step) error {
	grant := grantOf(s.Before)
	err := s.rewritePolicy(ctx, s.grantPolicy(s.ID, grant, notFound), false, func(policy *crm.Policy) bool {
		return setPrincipals(policy, conditionOf(grant), grant.Role, nil, []string{grant.Principal})
	})
	if grant.On != "" && classify(err) == notFound { // the grant went with what it was on
		return nil
	}
	return err
}
