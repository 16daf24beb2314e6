package cloud

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const poolsPath = "/locations/global/workloadIdentityPools"

// federated is what a pool and a provider share. A deleted one stays, and can be brought back.
type federated struct {
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	State       string `json:"state,omitempty"`
	Disabled    bool   `json:"disabled,omitempty"`
	ExpireTime  string `json:"expireTime,omitempty"`
}

func (f *federated) works() bool { return f.State == "ACTIVE" && !f.Disabled }

type identityPool struct {
	federated
	providers map[string]*identityProvider
}

type identityProvider struct {
	federated
	Mapping   map[string]string `json:"attributeMapping,omitempty"`
	Condition string            `json:"attributeCondition,omitempty"`
	OIDC      struct {
		Issuer    string   `json:"issuerUri"`
		Keys      string   `json:"jwksJson,omitempty"`
		Audiences []string `json:"allowedAudiences,omitempty"`
	} `json:"oidc"`
}

// iamOperation is pending in the answer to a write, and done when it is read.
type iamOperation struct {
	Name string `json:"name"`
	Done bool   `json:"done,omitempty"`
}

func (r *call) servePools(parts []string, verb string) any {
	const kind = "workloadIdentityPools"
	if len(parts) == 0 && r.method+verb == "POST" {
		pool := &identityPool{providers: map[string]*identityProvider{}}
		r.decode(pool)
		id := r.newFederated(kind, "projects/"+r.project.numberText()+poolsPath, &pool.federated)
		if r.refuseTaken(r.project.pools[id] != nil); r.err == nil {
			r.project.pools[id] = pool
		}
		return operationOn(pool.Name)
	} else if len(parts) == 0 {
		return r.unknown()
	}
	pool := r.project.pools[parts[0]]
	if r.authorize("iam."+kind+".get", nil); pool == nil {
		r.fail(http.StatusNotFound, "", "Requested entity was not found.")
		return nil
	}
	switch {
	case len(parts) > 2 && parts[len(parts)-2] == "operations" && r.method == http.MethodGet:
		return iamOperation{pool.Name + "/" + strings.Join(parts[1:], "/"), true}
	case len(parts) > 1 && parts[1] == "providers":
		return r.serveProviders(pool, parts[2:], verb)
	case len(parts) > 1:
		return r.unknown()
	case r.method == http.MethodGet:
		r.accept()
		return pool
	}
	next, sent := *pool, identityPool{}
	r.decode(&sent)
	if r.changeFederated(kind, verb, &next.federated, sent.federated); r.err == nil {
		*pool = next
	}
	return operationOn(pool.Name)
}

func (r *call) serveProviders(pool *identityPool, parts []string, verb string) any {
	const kind = "workloadIdentityPoolProviders"
	if len(parts) == 0 && r.method == http.MethodGet {
		r.accept("showDeleted", "pageSize", "pageToken")
		r.authorize("iam."+kind+".list", nil)
		all := slices.DeleteFunc(slices.Collect(maps.Values(pool.providers)), func(p *identityProvider) bool {
			return p.State != "ACTIVE" && r.query.Get("showDeleted") != "true"
		})
		var list struct {
			Providers []*identityProvider `json:"workloadIdentityPoolProviders,omitempty"`
			Next      string              `json:"nextPageToken,omitempty"`
		}
		list.Providers, list.Next = page(r, all, func(p *identityProvider) string { return p.Name },
			"pageSize", 50, 100)
		return list
	}
	var sent identityProvider
	r.decode(&sent)
	r.requireState(&pool.federated, "ACTIVE")
	if len(parts) == 0 && r.method+verb == "POST" {
		id := r.newFederated(kind, pool.Name+"/providers", &sent.federated)
		r.checkProvider(sent)
		if r.refuseTaken(pool.providers[id] != nil); r.err == nil {
			pool.providers[id] = &sent
		}
		return operationOn(sent.Name)
	} else if len(parts) != 1 {
		return r.unknown()
	} else if pool.providers[parts[0]] == nil {
		r.fail(http.StatusNotFound, "", "Requested entity was not found.")
		return nil
	}
	next := *pool.providers[parts[0]]
	for field := range r.changeFederated(kind, verb, &next.federated, sent.federated, "attributeMapping",
		"attributeCondition", "oidc.issuerUri", "oidc.jwksJson", "oidc.allowedAudiences") {
		switch field {
		case "attributeMapping":
			next.Mapping = sent.Mapping
		case "attributeCondition":
			next.Condition = sent.Condition
		case "oidc.issuerUri":
			next.OIDC.Issuer = sent.OIDC.Issuer
		case "oidc.jwksJson":
			next.OIDC.Keys = sent.OIDC.Keys
		case "oidc.allowedAudiences":
			next.OIDC.Audiences = sent.OIDC.Audiences
		}
	}
	if r.checkProvider(next); r.err == nil {
		pool.providers[parts[0]] = &next
	}
	return operationOn(next.Name)
}

func operationOn(name string) iamOperation {
	return iamOperation{Name: name + "/operations/" + strconv.FormatUint(newID(), 36)}
}

var federatedID = regexp.MustCompile(`^[-a-z0-9]{4,32}$`)

func (r *call) newFederated(kind, parent string, f *federated) (id string) {
	parameter := strings.TrimSuffix(kind, "s") + "Id"
	r.accept(parameter)
	r.authorize("iam."+kind+".create", nil)
	id = r.query.Get(parameter)
	r.require(federatedID.MatchString(id) && !strings.HasPrefix(id, "gcp-"), "Invalid %s: %q.", parameter, id)
	r.require(len(f.Description) <= 256, "The description may have at most 256 characters.")
	f.Name, f.State = parent+"/"+id, "ACTIVE"
	return id
}

func (r *call) refuseTaken(taken bool) {
	if taken {
		r.fail(http.StatusConflict, "", "Requested entity already exists")
	}
}

func (r *call) requireState(f *federated, state string) {
	if f.State != state {
		r.fail(http.StatusBadRequest, "failedPrecondition", "%s is %s.", f.Name, f.State)
	}
}

// changeFederated serves a delete, an undelete or a patch. It returns the fields of a patch.
func (r *call) changeFederated(kind, verb string, f *federated, sent federated, more ...string) (mask map[string]bool) {
	switch r.method + verb {
	case "DELETE":
		r.authorize("iam."+kind+".delete", nil)
		r.requireState(f, "ACTIVE")
		f.State, f.ExpireTime = "DELETED", time.Now().UTC().AddDate(0, 0, 30).Format(time.RFC3339)
	case "POSTundelete":
		r.authorize("iam."+kind+".undelete", nil)
		r.requireState(f, "DELETED")
		f.State, f.ExpireTime = "ACTIVE", ""
	case "PATCH":
		r.accept("updateMask")
		r.authorize("iam."+kind+".update", nil)
		r.requireState(f, "ACTIVE")
		if mask = r.mask(r.query.Get("updateMask"), append(more, "description", "disabled")...); mask["description"] {
			f.Description = sent.Description
		}
		if mask["disabled"] {
			f.Disabled = sent.Disabled
		}
	default:
		r.unknown()
	}
	return mask
}

func (r *call) checkProvider(p identityProvider) {
	r.require(strings.HasPrefix(p.OIDC.Issuer, "https://"), "The issuer must be an HTTPS URL.")
	r.require(p.Mapping["google.subject"] != "", "The attribute mapping must have google.subject.")
	if r.forbids(issuers, p.OIDC.Issuer) {
		r.fail(http.StatusBadRequest, "failedPrecondition", "Org Policy violated for value: '%s': constraints/%s.",
			p.OIDC.Issuer, issuers)
	}
	var set keySet
	r.decodeFrom([]byte(p.OIDC.Keys), &set)
	r.require(len(set.Keys) <= 8, "At most 8 keys may be uploaded.")
}

// poolNamed finds a pool by the start of a name such as //iam.googleapis.com/projects/NUMBER/..., and returns the rest.
func (c *Cloud) poolNamed(name string) (_ *identityPool, rest string) {
	match := poolName.FindStringSubmatch(name)
	if match == nil || c.projects[match[1]] == nil {
		return nil, ""
	}
	return c.projects[match[1]].pools[match[2]], match[3]
}

var poolName = regexp.MustCompile(`^//iam\.googleapis\.com/projects/(\d+)` + poolsPath + `/([^/]+)/(.+)$`)

func (r *call) requirePoolOf(principal string) {
	if _, name, _ := strings.Cut(principal, ":"); strings.Contains(name, poolsPath) {
		pool, _ := r.poolNamed(name)
		r.require(pool != nil && pool.State == "ACTIVE", "Identity Pool does not exist (%s).", name)
	}
}

func (p *project) activePools() (names []string) {
	for id, pool := range p.pools {
		if pool.State == "ACTIVE" {
			names = append(names, "projects/"+p.id+poolsPath+"/"+id)
		}
	}
	return names
}
