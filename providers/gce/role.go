package gce

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strconv"
	"strings"

	"google.golang.org/api/iam/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.RoleKind, func(p *Provider) handler { return customRoles{p.iam.Projects.Roles} })
}

// customRoles handles a project's custom roles. A deleted one can be brought back for a week. Its id then stays taken
// for a month more, during which the role gets that id with a number after it.
type customRoles struct{ *iam.ProjectsRolesService }

// roleName returns the first full name that the owner's role with that ID may have. Nobody else's role has it.
func (o owner) roleName(id string) string {
	digest := sha256.Sum256([]byte(o.UID))
	return fmt.Sprintf("%s_%x", id, digest[:6])
}

func roleAttrs(id string, live *iam.Role) schemas.Attrs {
	return attrsOf(kinds.Role{
		Name: path.Base(id), Permissions: live.IncludedPermissions, Disabled: live.Stage == "DISABLED",
		FullName: live.Name,
	})
}

func (h customRoles) list(ctx context.Context, p *Provider, project string) (all []*iam.Role, err error) {
	const maxPageSize = 1000
	err = p.eachPage(ctx, call{"iam.roles.list", project}, func(token string) (int, string, error) {
		page, err := h.List(project).View("FULL").PageSize(maxPageSize).PageToken(token).Context(ctx).Do()
		if err != nil {
			return 0, "", err
		}
		all = append(all, page.Roles...)
		return len(page.Roles), page.NextPageToken, nil
	})
	return all, err
}

// get returns nil if Google has no such role, not even a deleted one.
func (h customRoles) get(ctx context.Context, p *Provider, name string) (*iam.Role, error) {
	live, err := fetch(ctx, p, call{"iam.roles.get", name}, func() (*iam.Role, error) {
		return h.Get(name).Context(ctx).Do()
	})
	if classify(err) == notFound {
		return nil, nil
	}
	return live, err
}

func (h customRoles) observe(ctx context.Context, v *view, q schemas.Query) (schemas.Observation, error) {
	project, name := "projects/"+projectOf(q.ID), v.owner.roleName(q.ID)
	all, err := readOnce(v, project+"/roles", func() ([]*iam.Role, error) { return h.list(ctx, v.Provider, project) })
	if err != nil {
		return skipIfDenied(q, "iam.roles", err)
	}
	var live *iam.Role
	for _, role := range all {
		if strings.HasPrefix(role.Name, name) {
			live = role
		}
	}
	if live == nil && (q.Recorded || q.Pending != nil) { // a list may lack a new role
		live, err = h.get(ctx, v.Provider, cmp.Or(q.Attrs.Text("full_name"), name))
	}
	if live == nil || live.Deleted {
		return schemas.Observation{}, err
	}
	return schemas.Observation{Exists: true, Ours: true, Attrs: roleAttrs(q.ID, live)}, nil
}

func (h customRoles) create(ctx context.Context, s *step) (attrs schemas.Attrs, err error) {
	const mostIDs = 8 // each is taken for at most 44 days, and used for at least 7 before that
	first := s.owner.roleName(s.ID)
	for n, name := 2, first; ; n, name = n+1, first+"_"+strconv.Itoa(n) {
		attrs, err = h.write(ctx, s, name)
		if n > mostIDs || err == nil || !strings.Contains(err.Error(), "marked for deletion") {
			return attrs, err
		}
	}
}

func (h customRoles) update(ctx context.Context, s *step) (schemas.Attrs, error) {
	return h.write(ctx, s, s.Before.Text("full_name"))
}

// write makes, brings back or edits a role. Each attempt starts from a read, so it is safe after a lost reply.
func (h customRoles) write(ctx context.Context, s *step, name string) (schemas.Attrs, error) {
	project, id, _ := strings.Cut(name, "/roles/")
	live, err := fetch(ctx, s.Provider, call{"iam.roles.update", name}, func() (*iam.Role, error) {
		want := &iam.Role{
			Title: "Slipway " + s.owner.Cluster + " " + s.Address.Name, Description: s.owner.mark(), Stage: "GA",
			IncludedPermissions: s.After.Texts("permissions"),
		}
		if s.After.Bool("disabled") {
			want.Stage = "DISABLED"
		}
		live, err := h.get(ctx, s.Provider, name)
		if err == nil && live == nil {
			live, err = h.Create(project, &iam.CreateRoleRequest{RoleId: id, Role: want}).Context(ctx).Do()
		} else if err == nil {
			if live.Deleted {
				_, err = h.Undelete(name, &iam.UndeleteRoleRequest{}).Context(ctx).Do()
			}
			if err == nil {
				live, err = h.Patch(name, want).UpdateMask("title,description,stage,includedPermissions").
					Context(ctx).Do()
			}
		}
		if class := classify(err); class == alreadyExists || class == stale {
			err = retryable{toRefusal(err)}
		}
		return live, err
	})
	if err != nil {
		return nil, err
	}
	s.noteIAMChange()
	return roleAttrs(s.ID, live), nil
}

func (h customRoles) delete(ctx context.Context, s *step) error {
	name := cmp.Or(s.Before.Text("full_name"), s.owner.roleName(s.ID))
	return s.retry(ctx, call{"iam.roles.delete", name}, func() error {
		live, err := h.get(ctx, s.Provider, name)
		if live != nil && !live.Deleted {
			_, err = h.Delete(name).Context(ctx).Do()
		}
		return err
	})
}
