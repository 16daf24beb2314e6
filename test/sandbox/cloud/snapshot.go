package cloud

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

func (c *Cloud) snapshot(i *instance) Instance {
	nic := i.nic()
	s := Instance{
		Project: i.project, Zone: path.Base(i.scope), Name: i.Name, ID: i.ID,
		ProjectNumber: c.projectNamed(i.project).number,
		Running:       i.Status == running, MachineType: path.Base(i.MachineType),
		Network: unlink(nic.Network), Subnetwork: unlink(nic.Subnetwork),
		InternalIP: prefixOf(nic.NetworkIP).Addr(), ExternalIP: prefixOf(first(nic.AccessConfigs).NATIP).Addr(),
		AliasRange: prefixOf(first(nic.AliasIPRanges).IPCidrRange), CanIPForward: i.CanIPForward,
		Tags: slices.Clone(i.Tags.Items), Labels: maps.Clone(i.Labels), Metadata: i.Metadata.asMap(),
		ServiceAccount: i.account().Email, Scopes: slices.Clone(i.account().Scopes),
	}
	for _, attached := range i.Disks {
		seen := Disk{
			ID: attached.scratchID, DeviceName: attached.DeviceName, Boot: attached.Boot,
			SizeGB: int64(attached.DiskSizeGB),
		}
		if d, ok := c.at(attached.Source).(*disk); ok {
			seen.ID, seen.Name, seen.SizeGB, seen.Image = d.ID, d.Name, int64(d.SizeGB), unlink(d.SourceImage)
		}
		s.Disks = append(s.Disks, seen)
	}
	return s
}

func snapshots[T object, S any](c *Cloud, collection string, take func(T) S) (all []S) {
	c.locked(func() {
		for _, o := range every[T](c, collection) {
			all = append(all, take(o))
		}
	})
	return all
}

// Instance returns the machine with that id, as it is now.
func (c *Cloud) Instance(id uint64) (Instance, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.instanceByID(id); i != nil {
		return c.snapshot(i), true
	}
	return Instance{}, false
}

// Instances returns the machines of all projects.
func (c *Cloud) Instances() []Instance { return snapshots(c, "instances", c.snapshot) }

// Subnetworks returns the subnetworks of all projects.
func (c *Cloud) Subnetworks() []Subnetwork {
	return snapshots(c, "subnetworks", func(s *subnetwork) Subnetwork {
		out := Subnetwork{
			Project: s.project, Region: path.Base(s.scope), Name: s.Name, Path: s.path, Network: unlink(s.Network),
			Range: prefixOf(s.IPCidrRange), Gateway: prefixOf(s.GatewayAddress).Addr(),
			SecondaryRanges: s.ranges(), PrivateGoogleAccess: s.PrivateAccess,
		}
		delete(out.SecondaryRanges, "")
		for _, ro := range usersOf[*router](c, s.Network) {
			for _, n := range ro.NATs {
				if ro.scope == s.scope && n.serves(s.SelfLink) {
					out.NAT, out.withoutPorts = true, n.withoutPorts(c, s)
				}
			}
		}
		return out
	})
}

// Firewalls returns the firewall rules of all projects. Their slices are shared, and must not be changed.
func (c *Cloud) Firewalls() []Firewall {
	return snapshots(c, "firewalls", func(f *firewall) Firewall { return f.rule })
}

// Routes returns the routes of all projects.
func (c *Cloud) Routes() []Route {
	return snapshots(c, "routes", func(rt *route) Route {
		hop := rt.NextHopIP
		if i, ok := c.at(rt.NextHopInstance).(*instance); ok {
			hop = i.nic().NetworkIP
		}
		return Route{
			Project: rt.project, Name: rt.Name, Network: unlink(rt.Network), Description: valueOf(rt.Description),
			Destination: prefixOf(rt.DestRange), Priority: *rt.Priority, Tags: slices.Clone(rt.Tags),
			NextHopInstance: unlink(rt.NextHopInstance), NextHopIP: prefixOf(hop).Addr(),
			Internet: rt.NextHopGateway != "",
		}
	})
}

// Balancers returns the load balancers of all projects that have a health check.
func (c *Cloud) Balancers() []Balancer {
	type target interface {
		backends(*Cloud) (HealthCheck, []*instance, bool)
	}
	all := snapshots(c, "forwardingRules", func(f *forwardingRule) Balancer {
		behind := unlink(cmp.Or(f.BackendService, f.Target))
		check, instances, checked := c.at(behind).(target).backends(c)
		if !checked {
			return Balancer{}
		}
		check.Source = probeSources[f.Scheme]
		b := Balancer{
			Project: f.project, Region: path.Base(f.scope), Name: f.Name, BackendService: behind,
			Network: unlink(f.Network),
			Scheme:  f.Scheme, Protocol: strings.ToLower(f.Protocol), Address: prefixOf(f.IPAddress).Addr(),
			Ports: slices.Clone(f.ports), HealthCheck: check,
		}
		for _, i := range instances {
			b.Backends = append(b.Backends, c.snapshot(i))
		}
		return b
	})
	return slices.DeleteFunc(all, func(b Balancer) bool { return b.Name == "" })
}

// Inventory lists the path of every live object of a project, and its IAM grants. An empty id means all projects.
// What a project starts with, buckets and their objects, and the routes that Google makes for networks, are left out.
func (c *Cloud) Inventory(project string) (lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, objects := range c.collections {
		for _, o := range objects {
			rt, isRoute := o.(*route)
			_, isImage := o.(*image)
			if !isImage && (!isRoute || rt.owner == "") && (project == "" || project == o.head().project) {
				lines = append(lines, o.head().path)
			}
		}
	}
	for key, p := range c.projects {
		if key != p.id || (project != "" && project != p.id) {
			continue
		}
		root := "projects/" + p.id
		lines = append(lines, p.policy.grants(root)...)
		lines = slices.Concat(lines, p.keyGrants(), p.records(), p.activePools())
		for _, role := range p.visibleRoles(false) {
			lines = append(lines, role.Name)
		}
		for _, a := range p.accounts {
			lines = append(append(lines, a.Name), a.policy.grants(a.Name)...)
		}
		for id, s := range p.secrets {
			lines = append(append(lines, root+"/secrets/"+id), s.policy.grants(root+"/secrets/"+id)...)
		}
	}
	for _, b := range c.buckets {
		if project == "" || b.project == "" || b.project == project {
			lines = append(lines, b.policy.grants(b.resource())...)
			if b.made {
				lines = append(lines, b.resource())
			}
		}
	}
	slices.Sort(lines)
	return lines
}
