package cloud

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// fleet holds a managed group's instances. All copies of the manager share it.
type fleet struct {
	manager string
	members []*managedInstance
	errors  []instanceError
}

type managedInstance struct {
	fleet    *fleet
	path     string
	template string
	id       uint64 // of the instance that the group made for it
	action   instanceAction
	failure  *codedMessage
	turn     int // counts scheduled work, so that only the latest is done
}

type instanceAction string

const (
	settled    instanceAction = "none"
	creating   instanceAction = "creating"
	recreating instanceAction = "recreating"
	refreshing instanceAction = "refreshing"
	deleting   instanceAction = "deleting"
	abandoning instanceAction = "abandoning"
)

type instanceError struct {
	Error     codedMessage      `json:"error"`
	Timestamp string            `json:"timestamp"`
	Details   map[string]string `json:"instanceActionDetails"`
}

const (
	// instanceActionDelay keeps a group's instances from being done as soon as its operation is.
	instanceActionDelay = 20 * time.Millisecond
	retryDelay          = 500 * time.Millisecond
	keptErrors          = 1000
)

func (m *managedInstance) leaving() bool               { return m.action == deleting || m.action == abandoning }
func (m *managedInstance) instance(c *Cloud) *instance { return c.instanceByID(m.id) }

// converge schedules the work that brings a group to its target size.
func (r *call) converge(g *manager) {
	staying := slices.DeleteFunc(slices.Clone(g.fleet.members), (*managedInstance).leaving)
	for n := len(staying); n < *g.TargetSize; {
		p := r.pathIn(g.scope, "instances", g.BaseInstanceName+"-"+strings.ToLower(rand.Text()[:4]))
		if r.members[p] == nil && r.at(p) == nil {
			r.addManagedInstance(g, p)
			n++
		}
	}
	// Remove first those with no machine yet, and then go by their random names, so a caller cannot predict which.
	slices.SortFunc(staying, func(a, b *managedInstance) int {
		return cmp.Or(cmp.Compare(min(a.id, 1), min(b.id, 1)), cmp.Compare(a.path, b.path))
	})
	for _, victim := range staying[:max(0, len(staying)-*g.TargetSize)] {
		r.schedule(victim, deleting)
	}
}

func (c *Cloud) addManagedInstance(g *manager, instancePath string) {
	m := &managedInstance{fleet: g.fleet, path: instancePath, template: g.InstanceTemplate}
	c.members[m.path], g.fleet.members = m, append(g.fleet.members, m)
	c.schedule(m, creating)
}

func (c *Cloud) release(m *managedInstance) {
	m.turn++
	delete(c.members, m.path)
	m.fleet.members = slices.DeleteFunc(m.fleet.members, func(other *managedInstance) bool { return other == m })
}

func (c *Cloud) schedule(m *managedInstance, act instanceAction) {
	delay := c.options.OperationTime + instanceActionDelay
	if m.failure != nil && m.action == act {
		delay += retryDelay
	}
	m.action = act
	m.turn++
	turn := m.turn
	c.later(delay, func() {
		if m.turn == turn {
			c.work(m)
		}
	})
}

func (c *Cloud) work(m *managedInstance) {
	g := c.at(m.fleet.manager).(*manager)
	r := c.background(&g.meta)
	if m.action == refreshing {
		r.refresh(m, g)
		return
	}
	if i := m.instance(c); i != nil && m.action != abandoning {
		r.atomically(func() { r.remove(i) })
	}
	if m.leaving() {
		c.release(m)
		c.notifyChanged()
		return
	}
	// A repair keeps the instance's template while that exists, unless the policy says otherwise.
	if m.action == creating || c.at(m.template) == nil || g.LifecyclePolicy.ForceUpdateOnRepair == "YES" {
		m.template = g.InstanceTemplate
	}
	i := r.instanceFrom(c.at(m.template).(*template), g, path.Base(m.path))
	fault := c.fire(incoming{
		Request: Request{Method: http.MethodPost, Path: "/compute/v1/" + path.Dir(m.path), Mutating: true},
		byGroup: true,
	})
	if fault.OperationError != "" {
		r.err = fault.refusal()
	}
	r.atomically(func() { r.insert("instances", i) })
	if r.err == nil {
		m.id, m.action, m.failure = i.ID, settled, nil
		return
	}
	code := map[int]string{
		http.StatusNotFound: "RESOURCE_NOT_FOUND", http.StatusConflict: "RESOURCE_ALREADY_EXISTS",
		http.StatusPreconditionFailed: "CONDITION_NOT_MET",
	}[r.err.status]
	m.id, m.failure = 0, &codedMessage{
		cmp.Or(r.err.code, code, "INVALID_USAGE"),
		fmt.Sprintf("Instance '%s' creation failed: %s", i.Name, r.err.message),
	}
	m.fleet.errors = append(m.fleet.errors[max(0, len(m.fleet.errors)-keptErrors):], instanceError{
		*m.failure, computeTime(),
		map[string]string{"action": strings.ToUpper(string(m.action)), "instance": link(m.path)},
	})
	c.schedule(m, m.action)
}

// instanceFrom turns a template's bare names into references in the group's zone.
func (r *call) instanceFrom(t *template, g *manager, name string) *instance {
	i := &instance{}
	r.decodeFrom(encode(t.Properties), i)
	i.Name, i.MachineType = name, g.scope+"/machineTypes/"+i.MachineType
	for n, d := range i.Disks {
		if d.InitializeParams != nil && d.InitializeParams.DiskType != "" {
			d.InitializeParams.DiskType = g.scope + "/diskTypes/" + d.InitializeParams.DiskType
		}
		if d.Source != "" {
			i.Disks[n].Source = g.scope + "/disks/" + d.Source
		}
	}
	for n, a := range i.GuestAccelerators {
		i.GuestAccelerators[n].Type = g.scope + "/acceleratorTypes/" + a.Type
	}
	// Google writes these two with the project's number.
	root := fmt.Sprintf("projects/%d/", r.project.number)
	i.Metadata.Items = append(i.Metadata.Items,
		metadataItem{"instance-template", root + "global/instanceTemplates/" + t.Name},
		metadataItem{"created-by", root + g.scope + "/instanceGroupManagers/" + g.Name})
	return i
}

func (m *manager) listManagedInstances(r *call) any {
	r.noBody()
	type item struct {
		Name           string               `json:"name"`
		Instance       string               `json:"instance"`
		ID             uint64               `json:"id,string,omitempty"`
		InstanceStatus string               `json:"instanceStatus,omitempty"`
		CurrentAction  string               `json:"currentAction"`
		Version        managerVersion       `json:"version"`
		LastAttempt    map[string]errorList `json:"lastAttempt,omitempty"`
	}
	var out struct {
		Items         []item `json:"managedInstances,omitempty"`
		NextPageToken string `json:"nextPageToken,omitempty"`
	}
	for _, o := range m.fleet.members {
		entry := item{
			Name: path.Base(o.path), Instance: link(o.path), CurrentAction: strings.ToUpper(string(o.action)),
			Version: managerVersion{InstanceTemplate: o.template},
		}
		if i := o.instance(r.Cloud); i != nil {
			entry.ID, entry.InstanceStatus = i.ID, i.Status
		}
		if o.failure != nil {
			entry.LastAttempt = map[string]errorList{"errors": {[]codedMessage{*o.failure}}}
		}
		out.Items = append(out.Items, entry)
	}
	slices.SortFunc(out.Items, func(a, b item) int { return cmp.Compare(a.Name, b.Name) })
	if m.ListResults == "PAGINATED" {
		out.Items, out.NextPageToken = computePage(r, out.Items, func(i item) string { return i.Name })
	}
	return out
}

func (m *manager) listErrors(r *call) any {
	items, next := computePage(r, slices.Clone(m.fleet.errors), func(e instanceError) string {
		return e.Timestamp + e.Details["instance"]
	})
	return listing[instanceError]{Items: items, NextPageToken: next}
}
