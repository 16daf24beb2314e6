package cloud

import (
	"net/http"
	"slices"
)

type group struct {
	meta
	Network     string      `json:"network,omitempty"`
	Subnetwork  string      `json:"subnetwork,omitempty"`
	NamedPorts  []namedPort `json:"namedPorts,omitempty"`
	Size        int         `json:"size"`
	Fingerprint string      `json:"fingerprint"`

	members []string // paths of instances; a managed group uses its fleet instead
	fleet   *fleet
}

type namedPort struct {
	Name string `json:"name"`
	Port int    `json:"port"`
}

func groupKind() *kind {
	return &kind{name: "instanceGroup", levels: "zones", blank: blank[group], actions: map[string]action{
		"addInstances":    edit((*group).addInstances),
		"removeInstances": edit((*group).removeInstances),
		"setNamedPorts":   edit((*group).setNamedPorts),
		"listInstances":   read(http.MethodPost, (*group).listInstances, "maxResults", "pageToken"),
	}}
}

func memberKey(instancePath string) string { return "groups of " + instancePath }

func (g *group) uses() []string {
	keys := []string{g.Network}
	for _, p := range g.members {
		keys = append(keys, memberKey(p))
	}
	return keys
}

func (g *group) prepare(r *call, _ object) {
	fill(&g.Description, "")
	if g.Network != "" {
		follow[network](r, "network", &g.Network, "networks")
	}
	for _, p := range g.NamedPorts {
		r.checkNames("namedPorts.name", p.Name)
		r.checkBetween("namedPorts.port", p.Port, 1, 65535)
	}
	g.Fingerprint = newFingerprint()
}

func (g *group) instances(c *Cloud) (found []*instance) {
	for _, p := range g.members {
		found = append(found, c.at(p).(*instance))
	}
	if g.fleet != nil {
		for _, m := range g.fleet.members {
			if i := m.instance(c); i != nil {
				found = append(found, i)
			}
		}
	}
	return found
}

func (g *group) view(c *Cloud) object {
	v, instances := *g, g.instances(c)
	if v.Size, v.Subnetwork = len(instances), ""; v.Size > 0 {
		v.Subnetwork = instances[0].nic().Subnetwork
	}
	return &v
}

func (g *group) drop(instancePath string) {
	g.members = slices.DeleteFunc(slices.Clone(g.members), func(p string) bool { return p == instancePath })
}

func (g *group) sentInstances(r *call) (found []*instance) {
	var sent struct {
		Instances []struct {
			Instance string `json:"instance"`
		} `json:"instances"`
	}
	r.decode(&sent)
	r.require(g.fleet == nil, "The members of '%s' are chosen by its manager.", g.path)
	r.check(len(sent.Instances) > 0, "instances", "", "At least one instance must be given.")
	for _, entry := range sent.Instances {
		found = append(found, follow[instance](r, "instances.instance", &entry.Instance, "instances"))
	}
	return found
}

func (g *group) addInstances(r *call) {
	for _, i := range g.sentInstances(r) {
		if slices.Contains(g.members, i.path) {
			r.fail(http.StatusBadRequest, "memberAlreadyExists", "The resource '%s' is already a member of '%s'.",
				i.path, g.path)
		}
		r.check(i.scope == g.scope, "instances.instance", i.path, "The instance must be in the group's zone.")
		r.check(g.Network == "" || g.Network == i.nic().Network, "instances.instance", i.path,
			"The instance must be on the group's network.")
		if peer := first(g.instances(r.Cloud)); peer != nil {
			r.check(peer.nic().Subnetwork == i.nic().Subnetwork, "instances.instance", i.path,
				"The instance must be in the group's subnetwork.")
		}
		if r.err != nil {
			return
		}
		g.Network, g.members = i.nic().Network, append(slices.Clone(g.members), i.path)
	}
}

func (g *group) removeInstances(r *call) {
	for _, i := range g.sentInstances(r) {
		if !slices.Contains(g.members, i.path) {
			r.fail(http.StatusBadRequest, "memberNotFound", "The resource '%s' is not a member of '%s'.",
				i.path, g.path)
		}
		g.drop(i.path)
	}
}

func (g *group) setNamedPorts(r *call) {
	var sent struct {
		NamedPorts  []namedPort `json:"namedPorts"`
		Fingerprint string      `json:"fingerprint"`
	}
	if r.decode(&sent); sent.Fingerprint != "" {
		r.requireFingerprint(sent.Fingerprint, g.Fingerprint, "Invalid fingerprint.")
	}
	g.NamedPorts = sent.NamedPorts
	g.prepare(r, nil)
}

func (g *group) listInstances(r *call) any {
	var sent struct {
		InstanceState string `json:"instanceState"`
	}
	r.decode(&sent)
	r.choose("instanceState", &sent.InstanceState, "ALL", running)
	type item struct {
		Instance   string      `json:"instance"`
		Status     string      `json:"status"`
		NamedPorts []namedPort `json:"namedPorts,omitempty"`
	}
	out := listing[item]{Kind: "compute#instanceGroupsListInstances"}
	for _, i := range g.instances(r.Cloud) {
		if sent.InstanceState != running || i.Status == running {
			out.Items = append(out.Items, item{i.SelfLink, i.Status, g.NamedPorts})
		}
	}
	out.Items, out.NextPageToken = computePage(r, out.Items, func(i item) string { return i.Instance })
	return out
}
