package cloud

import (
	"cmp"
	"hash/fnv"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	ownerEmail = "owner@example.com"
	ownerGrant = "user:" + ownerEmail
)

type project struct {
	id       string
	number   uint64
	policy   policy
	accounts map[string]*account // by email
	secrets  map[string]*secret
	metadata map[string]string
	// sharing is set in the host project of a shared VPC. In a service project, host names its host project.
	sharing  bool
	host     string
	keyRings map[string]keyRing // by their path under the project
	zones    map[string]*managedZone
	pools    map[string]*identityPool
	roles    map[string]*customRole
}

// projectNamed looks a project up by its id or number, and creates it on first use.
func (c *Cloud) projectNamed(name string) *project {
	if p := c.projects[name]; p != nil {
		return p
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))
	p := &project{
		id: name, number: 1e11 + hash.Sum64()%9e11, accounts: map[string]*account{}, secrets: map[string]*secret{},
		keyRings: map[string]keyRing{}, metadata: map[string]string{},
		zones: map[string]*managedZone{}, pools: map[string]*identityPool{}, roles: map[string]*customRole{},
		policy: policy{
			Version: 1, Etag: newEtag(), Bindings: []binding{{Role: "roles/owner", Members: []string{ownerGrant}}},
		},
	}
	c.projects[name], c.projects[p.numberText()] = p, p
	return p
}

func (p *project) numberText() string { return strconv.FormatUint(p.number, 10) }
func (p *project) defaultAccount() string {
	return p.numberText() + "-compute@developer.gserviceaccount.com"
}

func (r *call) serveProject(verb string) any {
	r.accept()
	switch r.method + " " + verb {
	case "GET ":
		r.authorize("resourcemanager.projects.get", nil)
		return map[string]string{
			"projectId": r.project.id, "name": r.project.id, "projectNumber": r.project.numberText(),
			"lifecycleState": "ACTIVE",
		}
	case "POST getIamPolicy":
		r.authorize("resourcemanager.projects.getIamPolicy", nil)
		var sent struct {
			Options struct {
				Version int `json:"requestedPolicyVersion"`
			} `json:"options"`
		}
		r.decode(&sent)
		return r.project.policy.read(r, sent.Options.Version)
	case "POST getEffectiveOrgPolicy":
		return r.serveLegacyPolicy()
	case "POST testIamPermissions":
		return r.testPermissions()
	case "POST setIamPolicy":
		r.authorize("resourcemanager.projects.setIamPolicy", nil)
		return r.project.policy.write(r)
	}
	return r.unknown()
}

// testPermissions answers with those of the permissions that the caller has on the project. Asking needs none.
func (r *call) testPermissions() any {
	var held struct {
		Permissions []string `json:"permissions,omitempty"`
	}
	r.decode(&held)
	held.Permissions = slices.DeleteFunc(held.Permissions, func(permission string) bool {
		trial := *r
		trial.authorize(permission, nil)
		return trial.err != nil
	})
	return held
}

type policy struct {
	Version      int       `json:"version,omitempty"`
	Etag         string    `json:"etag"`
	Bindings     []binding `json:"bindings,omitempty"`
	AuditConfigs []struct {
		Service string `json:"service"`
		Configs []struct {
			LogType  string   `json:"logType"`
			Exempted []string `json:"exemptedMembers,omitempty"`
		} `json:"auditLogConfigs,omitempty"`
	} `json:"auditConfigs,omitempty"`
}

type binding struct {
	Role      string    `json:"role"`
	Members   []string  `json:"members"`
	Condition condition `json:"condition,omitzero"`
}

func newEtag() string { return strings.NewReplacer("-", "+", "_", "/").Replace(newFingerprint()) }

var (
	rolePattern = regexp.MustCompile(`^(roles/(owner|editor|viewer|browser|[a-z][a-zA-Z0-9_]*(\.[a-zA-Z0-9_]+)+)` +
		`|(projects|organizations)/[^/]+/roles/[\w.]{3,64})$`)
	agentPattern  = regexp.MustCompile(`^service-\d+@`) // Google's own accounts, which no project lists
	emailPattern  = regexp.MustCompile(`^[^@\s:]+@[^@\s]+\.[a-z]+$`)
	memberPattern = regexp.MustCompile(
		`^(allUsers|allAuthenticatedUsers|(deleted:)?(user|group|serviceAccount):[^@\s]+@\S+` +
			`|serviceAccount:\S+\.svc\.id\.goog\[\S+\]|domain:\S+|principal(Set)?://\S+` +
			`|project(Owner|Editor|Viewer):\S+)$`)
)

// read hides conditions from a client that did not ask for version 3, as Google does.
func (p *policy) read(r *call, version int) policy {
	r.require(version == 0 || version == 1 || version == 3, "Invalid policy version %d.", version)
	out := *p
	if version < 3 && p.Version == 3 {
		out.Version, out.Bindings = 1, slices.Clone(p.Bindings)
		for i, b := range out.Bindings {
			if b.conditional() {
				hash := fnv.New64a()
				_, _ = hash.Write(encode(b.Condition))
				out.Bindings[i] = binding{
					Role: b.Role + "_withcond_" + strconv.FormatUint(hash.Sum64(), 16), Members: b.Members,
				}
			}
		}
	}
	return out
}

func (p *policy) write(r *call) policy {
	var sent struct {
		Policy     *policy `json:"policy"`
		UpdateMask string  `json:"updateMask"`
	}
	r.decode(&sent)
	r.require(sent.Policy != nil, "The request has no policy.")
	next := valueOf(sent.Policy)
	if next.Etag != "" && next.Etag != p.Etag {
		r.fail(http.StatusConflict, "aborted",
			"There were concurrent policy changes. Please retry the whole read-modify-write with exponential backoff.")
	}
	r.require(next.Version == 0 || next.Version == 1 || next.Version == 3, "Invalid policy version %d.", next.Version)
	conditional := slices.ContainsFunc(next.Bindings, binding.conditional)
	r.require(next.Version == 3 || (!conditional && (p.Version < 3 || next.Etag == "")),
		"A policy with conditions must be written as version 3.")
	mask := r.mask(cmp.Or(sent.UpdateMask, "bindings,etag"), "bindings", "etag", "version", "auditConfigs")
	bindings := p.checkBindings(r, next.Bindings)
	if r.err != nil {
		return policy{}
	}
	if mask["bindings"] {
		p.Bindings = bindings
	}
	if mask["auditConfigs"] {
		p.AuditConfigs = next.AuditConfigs
	}
	if p.Version, p.Etag = 1, newEtag(); slices.ContainsFunc(p.Bindings, binding.conditional) {
		p.Version = 3
	}
	return *p
}

// checkBindings returns them as Google stores them: merged, sorted, and without empty ones.
func (p *policy) checkBindings(r *call, sent []binding) (merged []binding) {
	principals, held := 0, map[[2]string]int{}
	for _, b := range sent {
		r.require(rolePattern.MatchString(b.Role) && !strings.Contains(b.Role, "_withcond_"),
			"Role %s is not supported for this resource.", b.Role)
		if b.conditional() {
			r.compile(b.Condition)
		}
		isNew := !slices.ContainsFunc(p.Bindings, func(o binding) bool { return o.Role == b.Role })
		r.require(!isNew || !strings.HasPrefix(b.Role, "projects/") || r.customRole(b.Role) != nil,
			"Role (%s) does not exist in the resource's hierarchy.", b.Role)
		for _, name := range b.Members {
			held[[2]string{b.Role, name}]++
			r.require(held[[2]string{b.Role, name}] <= 20, "%s has %s under more than 20 conditions.", name, b.Role)
			r.require(memberPattern.MatchString(name),
				"The member %s is of an unknown type. Please set a valid type prefix for the member.", name)
			email, isAccount := strings.CutPrefix(name, "serviceAccount:")
			known := slices.ContainsFunc(p.Bindings, func(o binding) bool { return slices.Contains(o.Members, name) })
			if !known && r.project != nil {
				r.obeyForGrant(name)
				r.requirePoolOf(name)
			}
			if isAccount && !known && r.err == nil && strings.HasSuffix(email, accountDomain) &&
				!agentPattern.MatchString(email) {
				r.require(r.visibleAccount(email) != nil, "Service account %s does not exist.", email)
			}
		}
		principals += len(b.Members)
		i := slices.IndexFunc(merged, func(o binding) bool { return o.Role == b.Role && o.Condition == b.Condition })
		if i >= 0 {
			merged[i].Members = append(merged[i].Members, b.Members...)
		} else if len(b.Members) > 0 {
			merged = append(merged, b)
		}
	}
	r.require(principals <= 1500,
		"The number of members in the policy (%d) is larger than the maximum allowed size 1,500.", principals)
	for i := range merged {
		merged[i].Members = slices.Compact(slices.Sorted(slices.Values(merged[i].Members)))
	}
	slices.SortStableFunc(merged, func(a, b binding) int { return cmp.Compare(a.Role, b.Role) })
	return merged
}

// mask reads an update mask, whose fields may be in either spelling.
func (r *call) mask(text string, allowed ...string) map[string]bool {
	fields := map[string]bool{}
	for field := range strings.SplitSeq(text, ",") {
		i := slices.IndexFunc(allowed, func(a string) bool {
			return strings.EqualFold(a, strings.ReplaceAll(strings.TrimSpace(field), "_", ""))
		})
		if r.require(i >= 0, "The update mask must name fields that can be changed, not %q.", field); i >= 0 {
			fields[allowed[i]] = true
		}
	}
	return fields
}

// markDeleted rewrites the grants of a deleted account as deleted:serviceAccount:..., as Google does.
func (p *policy) markDeleted(a *account) {
	for _, b := range p.Bindings {
		if i := slices.Index(b.Members, "serviceAccount:"+a.Email); i >= 0 {
			b.Members[i], p.Etag = "deleted:"+b.Members[i]+"?uid="+a.UniqueID, newEtag()
		}
	}
}

func (p *policy) grants(resource string) (lines []string) {
	for _, b := range p.Bindings {
		for _, name := range b.Members {
			if name != ownerGrant || b.Role != "roles/owner" {
				lines = append(lines, resource+" grants "+b.Role+" to "+name)
			}
		}
	}
	return lines
}
