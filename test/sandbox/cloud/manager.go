package cloud

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
)

type manager struct {
	meta
	BaseInstanceName string           `json:"baseInstanceName"`
	InstanceTemplate string           `json:"instanceTemplate"`
	Versions         []managerVersion `json:"versions"`
	InstanceGroup    string           `json:"instanceGroup"`
	TargetSize       *int             `json:"targetSize"`
	NamedPorts       []namedPort      `json:"namedPorts,omitempty"`
	ListResults      string           `json:"listManagedInstancesResults"`
	UpdatePolicy     struct {
		Type              string  `json:"type"`
		MinimalAction     string  `json:"minimalAction"`
		ReplacementMethod string  `json:"replacementMethod"`
		MaxSurge          *amount `json:"maxSurge"`
		MaxUnavailable    *amount `json:"maxUnavailable"`
	} `json:"updatePolicy"`
	AutoHealingPolicies []struct {
		HealthCheck     string `json:"healthCheck"`
		InitialDelaySec int    `json:"initialDelaySec"`
	} `json:"autoHealingPolicies,omitempty"`
	LifecyclePolicy struct {
		DefaultActionOnFailure string `json:"defaultActionOnFailure"`
		ForceUpdateOnRepair    string `json:"forceUpdateOnRepair"`
	} `json:"instanceLifecyclePolicy"`
	StandbyPolicy    mode           `json:"standbyPolicy"`
	TargetSizePolicy mode           `json:"targetSizePolicy"`
	CurrentActions   map[string]int `json:"currentActions"`
	Status           struct {
		IsStable      bool `json:"isStable"`
		VersionTarget struct {
			IsReached bool `json:"isReached"`
		} `json:"versionTarget"`
	} `json:"status"`
	Fingerprint string `json:"fingerprint"`

	fleet *fleet
}

type managerVersion struct {
	Name             string  `json:"name,omitempty"`
	InstanceTemplate string  `json:"instanceTemplate"`
	TargetSize       *amount `json:"targetSize,omitempty"`
}

type amount struct {
	Fixed      *int `json:"fixed,omitempty"`
	Percent    *int `json:"percent,omitempty"`
	Calculated int  `json:"calculated"`
}

type mode struct {
	Mode string `json:"mode"`
}

func managerKind() *kind {
	return &kind{
		name: "instanceGroupManager", levels: "zones", blank: blank[manager], updates: "PATCH",
		mutable: "description instanceTemplate versions targetSize listManagedInstancesResults updatePolicy " +
			"autoHealingPolicies instanceLifecyclePolicy",
		actions: map[string]action{
			"resize":                  edit((*manager).resize, "size"),
			"setInstanceTemplate":     edit((*manager).setInstanceTemplate),
			"createInstances":         edit((*manager).createInstances),
			"deleteInstances":         edit(func(m *manager, r *call) { m.actOn(r, deleting) }),
			"abandonInstances":        edit(func(m *manager, r *call) { m.actOn(r, abandoning) }),
			"recreateInstances":       edit(func(m *manager, r *call) { m.actOn(r, recreating) }),
			"applyUpdatesToInstances": edit((*manager).applyUpdates),
			"listManagedInstances": read(http.MethodPost, (*manager).listManagedInstances,
				"maxResults", "pageToken"),
			"listErrors": read(http.MethodGet, (*manager).listErrors, "maxResults", "pageToken"),
		},
	}
}

func (m *manager) uses() []string {
	return []string{m.InstanceTemplate, m.InstanceGroup, first(m.AutoHealingPolicies).HealthCheck}
}

func (m *manager) prepare(r *call, old object) {
	before, _ := old.(*manager)
	m.BaseInstanceName = cmp.Or(m.BaseInstanceName, m.Name)
	r.check(len(m.BaseInstanceName) <= 58 && namePattern.MatchString(m.BaseInstanceName+"-a"), "baseInstanceName",
		m.BaseInstanceName,
		"Must be a match of regex '[a-z][-a-z0-9]{0,57}'")
	m.preparePolicies(r)
	r.check(len(m.Versions) <= 1, "versions", len(m.Versions), "The sandbox's groups have one version.")
	// versions overrides instanceTemplate, but only if this request holds it.
	if _, sent := fieldsOf(r.body)["versions"]; sent && len(m.Versions) > 0 {
		m.InstanceTemplate = m.Versions[0].InstanceTemplate
	}
	t := m.useTemplate(r, m.InstanceTemplate, before)
	r.check(m.TargetSize != nil, "targetSize", "", "Required field not specified.")
	m.InstanceGroup, m.CurrentActions = link(r.pathIn(r.scope, "instanceGroups", m.Name)), nil
	m.Status.IsStable, m.Status.VersionTarget.IsReached = false, false
	if before == nil {
		m.fleet = &fleet{manager: m.path}
		r.insert("instanceGroups", &group{
			meta: meta{
				Name:        m.Name,
				Description: new("This instance group is controlled by Instance Group Manager '" + m.Name + "'."),
			},
			Network: t.Properties.nic().Network, NamedPorts: m.NamedPorts, fleet: m.fleet,
		})
	} else {
		m.fleet = before.fleet
	}
	m.NamedPorts = nil
	m.setSize(r, valueOf(m.TargetSize))
}

func (m *manager) preparePolicies(r *call) {
	r.choose("listManagedInstancesResults", &m.ListResults, "PAGELESS", "PAGINATED")
	u := &m.UpdatePolicy
	r.choose("updatePolicy.type", &u.Type, "OPPORTUNISTIC", "PROACTIVE")
	r.choose("updatePolicy.minimalAction", &u.MinimalAction, "REPLACE", "RESTART", "REFRESH", "NONE")
	r.choose("updatePolicy.replacementMethod", &u.ReplacementMethod, "SUBSTITUTE", "RECREATE")
	fill(&u.MaxSurge, amount{Fixed: new(1)})
	fill(&u.MaxUnavailable, amount{Fixed: new(1)})
	for _, a := range []*amount{u.MaxSurge, u.MaxUnavailable} {
		a.Calculated = valueOf(a.Fixed) + (valueOf(a.Percent)*valueOf(m.TargetSize)+99)/100
	}
	r.check(u.ReplacementMethod != "RECREATE" || u.MaxSurge.Calculated == 0, "updatePolicy.maxSurge",
		u.MaxSurge.Calculated, "Must be 0 with RECREATE.")
	r.choose("instanceLifecyclePolicy.defaultActionOnFailure", &m.LifecyclePolicy.DefaultActionOnFailure, "REPAIR")
	r.choose("instanceLifecyclePolicy.forceUpdateOnRepair", &m.LifecyclePolicy.ForceUpdateOnRepair, "NO", "YES")
	r.choose("standbyPolicy.mode", &m.StandbyPolicy.Mode, "MANUAL")
	r.choose("targetSizePolicy.mode", &m.TargetSizePolicy.Mode, "INDIVIDUAL")
	r.check(len(m.AutoHealingPolicies) <= 1, "autoHealingPolicies", len(m.AutoHealingPolicies),
		"At most one is allowed.")
	for i := range m.AutoHealingPolicies {
		follow[healthCheck](r, "autoHealingPolicies.healthCheck", &m.AutoHealingPolicies[i].HealthCheck, "healthChecks")
	}
}

func (m *manager) useTemplate(r *call, reference string, before *manager) *template {
	t := follow[template](r, "instanceTemplate", &reference, "instanceTemplates")
	nic := t.Properties.nic()
	if before != nil {
		r.check(r.at(before.InstanceTemplate).(*template).Properties.nic().Subnetwork == nic.Subnetwork,
			"instanceTemplate", reference,
			"The new template must use the same network and subnetwork.")
		outdated := slices.ContainsFunc(before.fleet.members, func(o *managedInstance) bool {
			return o.template != reference && !o.leaving()
		})
		r.check(m.UpdatePolicy.Type != "PROACTIVE" || !outdated, "updatePolicy.type", m.UpdatePolicy.Type,
			"The sandbox's groups do not roll their instances by themselves.")
	}
	r.followSubnetwork("instanceTemplate", &nic.Subnetwork, &nic.Network)
	r.check(t.Properties.Scheduling.TerminationAction != "DELETE", "instanceTemplate", reference,
		"Spot virtual machines with termination action set to DELETE cannot be used with Managed Instance Groups.")
	m.InstanceTemplate, m.Fingerprint = reference, newFingerprint()
	m.Versions = []managerVersion{{Name: first(m.Versions).Name, InstanceTemplate: reference}}
	return t
}

// setSize sets the target size, and has instances created or removed to meet it.
func (m *manager) setSize(r *call, size int) {
	most := 1000
	if m.ListResults == "PAGINATED" {
		most = 2000
	}
	r.checkBetween("targetSize", size, 0, most)
	m.TargetSize, m.Fingerprint = &size, newFingerprint()
	r.onSuccess(func() { r.converge(m) })
}

func (m *manager) view(c *Cloud) object {
	v := *m
	v.NamedPorts = c.at(m.InstanceGroup).(*group).NamedPorts
	v.Versions = []managerVersion{{m.Versions[0].Name, m.InstanceTemplate, &amount{Calculated: *m.TargetSize}}}
	v.CurrentActions = map[string]int{
		"none": 0, "creating": 0, "creatingWithoutRetries": 0, "recreating": 0, "deleting": 0, "abandoning": 0,
		"refreshing": 0, "restarting": 0, "resuming": 0, "starting": 0, "stopping": 0, "suspending": 0, "verifying": 0,
	}
	for _, member := range m.fleet.members {
		v.CurrentActions[string(member.action)]++
	}
	v.Status.IsStable = v.CurrentActions[string(settled)] == len(m.fleet.members)
	v.Status.VersionTarget.IsReached = !slices.ContainsFunc(m.fleet.members, func(o *managedInstance) bool {
		return o.template != m.InstanceTemplate
	})
	return &v
}

func (m *manager) checkDelete(r *call) {
	r.requireUnused(r.at(m.InstanceGroup), func(user object) bool { return user.head().path == m.path })
}

func (m *manager) removed(r *call) {
	for _, member := range slices.Clone(m.fleet.members) {
		if i := member.instance(r.Cloud); i != nil && member.action != abandoning {
			r.remove(i)
		}
		r.release(member)
	}
	r.remove(r.at(m.InstanceGroup))
}

func (m *manager) resize(r *call) {
	r.noBody()
	size, err := strconv.Atoi(r.query.Get("size"))
	r.require(err == nil, "Required parameter 'size' is missing or not a number.")
	m.setSize(r, size)
}

func (m *manager) setInstanceTemplate(r *call) {
	var sent struct {
		InstanceTemplate string `json:"instanceTemplate"`
	}
	r.decode(&sent)
	m.useTemplate(r, sent.InstanceTemplate, m)
}

func (m *manager) createInstances(r *call) {
	var sent struct {
		Instances []struct {
			Name string `json:"name"`
		} `json:"instances"`
	}
	r.decode(&sent)
	r.checkBetween("instances", len(sent.Instances), 1, 1000)
	seen := map[string]bool{}
	for _, wanted := range sent.Instances {
		r.checkNames("instances.name", wanted.Name)
		p := r.pathIn(r.scope, "instances", wanted.Name)
		if seen[p] || r.members[p] != nil || r.at(p) != nil {
			r.fail(http.StatusConflict, "", "The resource '%s' already exists", p)
		}
		seen[p] = true
		r.onSuccess(func() { r.addManagedInstance(m, p) })
	}
	m.setSize(r, *m.TargetSize+len(sent.Instances))
}

func (m *manager) actOn(r *call, act instanceAction) {
	var sent struct {
		Instances []string `json:"instances"`
		Skip      *bool    `json:"skipInstancesOnValidationError"`
	}
	r.decode(&sent)
	r.require(sent.Skip == nil || act == deleting,
		"Invalid JSON payload received. unknown field \"skipInstancesOnValidationError\"")
	r.checkBetween("instances", len(sent.Instances), 1, 1000)
	chosen := map[*managedInstance]bool{}
	for _, reference := range sent.Instances {
		target := r.members[r.resolve("instances", reference, "instances")]
		if target == nil || target.fleet != m.fleet || target.leaving() {
			r.check(valueOf(sent.Skip), "instances", reference,
				"The instance is not a member of the group, or is already being deleted.")
			continue
		}
		chosen[target] = true
		r.onSuccess(func() {
			if act == recreating {
				target.template = m.InstanceTemplate
			}
			r.schedule(target, act)
		})
	}
	if act != recreating {
		m.setSize(r, *m.TargetSize-len(chosen))
	}
}
