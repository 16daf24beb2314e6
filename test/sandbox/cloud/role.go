package cloud

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// customRole is a role of a project. A deleted one gives nothing, and can be brought back until it has expired.
type customRole struct {
	Name        string   `json:"name,omitempty"`
	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Permissions []string `json:"includedPermissions,omitempty"`
	Stage       string   `json:"stage,omitempty"`
	Etag        string   `json:"etag,omitempty"`
	Deleted     bool     `json:"deleted,omitempty"`

	expired bool // it cannot be seen, and its id is still taken
}

var (
	roleIDPattern     = regexp.MustCompile(`^[\w.]{3,64}$`)
	permissionPattern = regexp.MustCompile(`^[a-z]+\.[a-zA-Z]+\.[a-zA-Z]+$`)
)

// ExpireDeletedRoles lets the week pass in which deleted roles can be brought back.
func (c *Cloud) ExpireDeletedRoles(project string) {
	c.locked(func() {
		for _, role := range c.projectNamed(project).roles {
			role.expired = role.Deleted
		}
	})
}

func (r *call) serveRoles(parts []string, verb string) any {
	switch {
	case len(parts) == 0 && r.method+verb == "GET":
		return r.listRoles()
	case len(parts) == 0 && r.method+verb == "POST":
		return r.createRole()
	}
	action := map[string]string{
		"GET": "get", "PATCH": "update", "DELETE": "delete", "POSTundelete": "undelete",
	}[r.method+verb]
	if action == "" || len(parts) != 1 {
		return r.unknown()
	}
	r.authorize("iam.roles."+action, nil)
	role := r.project.roles[parts[0]]
	if role == nil || role.expired {
		r.fail(http.StatusNotFound, "", "The role named projects/%s/roles/%s was not found.", r.project.id, parts[0])
		return nil
	} else if action == "get" {
		r.accept()
		return role
	}
	next, sent := *role, customRole{}
	r.accept("updateMask", "etag")
	if r.decode(&sent); sent.Etag != "" && sent.Etag != role.Etag {
		r.fail(http.StatusConflict, "aborted", "There were concurrent changes to the role.")
	}
	if role.Deleted != (action == "undelete") {
		r.fail(http.StatusBadRequest, "failedPrecondition", "You can't %s the role %s now.", action, role.Name)
	}
	if next.Deleted = action == "delete"; action == "update" {
		next.patch(r, sent)
	}
	if next.check(r); r.err == nil {
		*role = next
	}
	return role
}

func (role *customRole) patch(r *call, sent customRole) {
	for field := range r.mask(r.query.Get("updateMask"), "title", "description", "stage", "includedPermissions") {
		switch field {
		case "title":
			role.Title = sent.Title
		case "description":
			role.Description = sent.Description
		case "stage":
			role.Stage = sent.Stage
		default:
			role.Permissions = sent.Permissions
		}
	}
}

func (role *customRole) check(r *call) {
	r.require(len(role.Title) <= 100 && len(role.Description) <= 300, "The title or the description is too long.")
	for _, permission := range role.Permissions {
		r.require(permissionPattern.MatchString(permission), "Permission %s is not valid.", permission)
	}
	if role.Stage == "ALPHA" {
		role.Stage = ""
	}
	role.Permissions, role.Etag = reordered(slices.Compact(slices.Sorted(slices.Values(role.Permissions)))), newEtag()
}

func (r *call) createRole() any {
	var sent struct {
		ID   string     `json:"roleId"`
		Role customRole `json:"role"`
	}
	r.accept()
	r.authorize("iam.roles.create", nil)
	r.decode(&sent)
	r.require(roleIDPattern.MatchString(sent.ID), "The role_id %q is invalid.", sent.ID)
	if other := r.project.roles[sent.ID]; other != nil && other.Deleted {
		r.fail(http.StatusBadRequest, "failedPrecondition",
			"You can't create a role_id (%s) which has been marked for deletion.", sent.ID)
	} else if other != nil {
		r.fail(http.StatusConflict, "", "A role named %s in projects/%s already exists.", sent.ID, r.project.id)
	}
	if len(r.project.visibleRoles(true)) >= 300 {
		r.fail(http.StatusTooManyRequests, "quotaExceeded", "Maximum number of roles reached. Maximum is: 300")
	}
	sent.Role.Name = "projects/" + r.project.id + "/roles/" + sent.ID
	if sent.Role.check(r); r.err == nil {
		r.project.roles[sent.ID] = &sent.Role
	}
	return sent.Role
}

func (p *project) visibleRoles(deletedToo bool) (roles []customRole) {
	for role := range maps.Values(p.roles) {
		if !role.Deleted || deletedToo && !role.expired {
			roles = append(roles, *role)
		}
	}
	return roles
}

func (r *call) listRoles() any {
	r.accept("showDeleted", "view", "pageSize", "pageToken")
	r.authorize("iam.roles.list", nil)
	var list struct {
		Roles []customRole `json:"roles,omitempty"`
		Next  string       `json:"nextPageToken,omitempty"`
	}
	list.Roles, list.Next = page(r, r.project.visibleRoles(r.query.Get("showDeleted") == "true"),
		func(role customRole) string { return role.Name }, "pageSize", 300, 1000)
	for i := range list.Roles {
		if r.query.Get("view") != "FULL" {
			list.Roles[i].Permissions = nil
		}
	}
	return list
}

// customRole returns nil for a predefined role, and for one that is deleted or was never made.
func (c *Cloud) customRole(name string) *customRole {
	project, id, _ := strings.Cut(strings.TrimPrefix(name, "projects/"), "/roles/")
	if role := valueOf(c.projects[project]).roles[id]; role != nil && !role.Deleted {
		return role
	}
	return nil
}

// gives reports whether a role of either sort has a permission.
func (c *Cloud) gives(name, permission string) bool {
	if role := c.customRole(name); role != nil {
		return role.Stage != "DISABLED" && slices.Contains(role.Permissions, permission)
	}
	return allows(roles[name], permission)
}
