package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Sweep finds the Google objects that a cluster's own controllers made, so that they can be deleted with it. It holds
// what state knows that can tie an object to the cluster.
type Sweep struct {
	Network, Region string
	Groups          []string

	name, workerTag string
	ownsNetwork     bool
	pods            netip.Prefix
	// Account is the unique id that volumes are labelled with.
	Account string
	// addresses has the recorded objects by ID, and networks is the network and subnetwork.
	addresses map[string]schemas.Address
	networks  []schemas.Address
	// machines holds the IDs of the control-plane machines, and recorded the leftovers of an unfinished plan.
	machines map[string]bool
	recorded []schemas.Record
}

// NewSweep reads a cluster's records.
func NewSweep(name, workerTag string, records []schemas.Record) *Sweep {
	c := &Sweep{name: name, workerTag: workerTag, addresses: map[string]schemas.Address{}, machines: map[string]bool{}}
	for _, record := range records {
		kind, core := kinds.Lookup(record.Address.Type), record.Block == ControlPlaneBlock
		if kind == kinds.LeftoverKind {
			c.recorded = append(c.recorded, record)
			continue
		}
		c.machines[record.ID] = ControlPlaneMachine(record.Address, record.Block)
		c.addresses[record.ID], c.Region = record.Address, cmp.Or(c.Region, record.Attrs.Text("region"))
		switch {
		case record.Retired:
		case kind == kinds.NetworkKind, kind == kinds.ExistingNetworkKind:
			c.Network, c.ownsNetwork, c.networks = record.ID, kind == kinds.NetworkKind, append(c.networks,
				record.Address)
		case kind == kinds.SubnetworkKind:
			c.networks = append(c.networks, record.Address)
		case kind == kinds.ServiceAccountKind && core && record.Address.Name == "control_plane":
			c.Account = record.Attrs.Text("uid")
		case kind == kinds.FirewallKind && core && record.Address.Name == "cluster.to_workers":
			if ranges := record.Attrs.List("source_ranges"); len(ranges) == 1 {
				c.pods, _ = netip.ParsePrefix(fmt.Sprint(ranges[0])) // an invalid range contains nothing
			}
		}
		if kind == kinds.ManagedGroupKind {
			c.Groups = append(c.Groups, record.ID)
		}
	}
	return c
}

// Leftovers are deleted tier by tier, since each tier uses the objects of the next.
const (
	front = iota
	middle
	back
	afterWorkers
)

// leftoverTypes has the name in an address, and the tier, of each collection.
var leftoverTypes = map[string]struct {
	name string
	tier int
}{
	"forwardingRules": {"forwarding_rule", front}, "targetPools": {"target_pool", middle},
	"backendServices": {"backend_service", middle}, "addresses": {"address", middle},
	"healthChecks": {"health_check", back}, "httpHealthChecks": {"http_health_check", back},
	"instanceGroups": {"instance_group", back}, "firewalls": {"firewall", back},
	"routes": {"route", afterWorkers}, "disks": {"volume", afterWorkers},
}

func collectionOf(id string) string { return path.Base(path.Dir(id)) }

// placeOf returns a zone, a region or "global".
func placeOf(id string) string { return path.Base(path.Dir(path.Dir(id))) }

func tierGroup(tier int) schemas.Address { return schemas.Group(fmt.Sprint("leftovers/", tier)) }

// Find returns a record for each object to delete, those of an unfinished plan included, and notes on what is kept.
func (c *Sweep) Find(remains kinds.Remains, deleteVolumes bool) (leftovers []schemas.Record, notes []planner.Note) {
	s := &search{Sweep: c, Remains: remains, found: map[string]schemas.Record{}, named: map[string]string{}}
	for _, record := range c.recorded {
		if collectionOf(record.ID) != "disks" {
			s.found[record.ID] = record
		}
	}
	s.rules()
	s.routes()
	s.balancers()
	s.volumes(deleteVolumes)
	for _, id := range slices.Sorted(maps.Keys(s.found)) {
		leftovers = append(leftovers, s.found[id])
	}
	return leftovers, s.kept
}

// search is the work of one call to Find.
type search struct {
	*Sweep
	kinds.Remains
	found map[string]schemas.Record
	// named has the names that the cluster's rules give to a balancer's parts, each with its Service, if it has one.
	named map[string]string
	kept  []planner.Note
}

func (s *search) keep(what string) {
	s.kept = append(s.kept, kept(what))
}

func (s *search) claim(id, uid, proof string, uses ...schemas.Address) {
	// The plan already deletes what Slipway made.
	if _, made := s.addresses[id]; made {
		return
	}
	typ, key := leftoverTypes[collectionOf(id)], path.Base(id)
	if place := placeOf(id); place != "global" {
		key = place + "/" + key
	}
	place := schemas.Place{
		Block: ControlPlaneBlock, DependsOn: slices.Concat(s.networks, uses),
		Groups: []schemas.Address{allLeftovers, tierGroup(typ.tier)},
	}
	for tier := typ.tier + 1; tier <= back; tier++ {
		place.DependsOn = append(place.DependsOn, tierGroup(tier))
	}
	if typ.tier == afterWorkers {
		place.Groups = append(place.Groups, workersLeftovers)
	}
	if collectionOf(id) == "disks" {
		place.Holds = "the data of a persistent volume"
	}
	s.found[id] = schemas.Record{
		Address: schemas.Address{Type: kinds.LeftoverKind.Type, Name: typ.name, Key: key}, ID: id, Place: place,
		Attrs: schemas.Encode(kinds.Leftover{Path: id, Proof: proof, Compute: kinds.Compute{UID: uid}}),
	}
}

// node reports whether a machine is one of the cluster's nodes.
func (s *search) node(id string) bool { return s.Workers[id] || s.machines[id] }

// foreignMachine reports whether a machine exists, and is not one of the cluster's nodes.
func (s *search) foreignMachine(id string) bool {
	_, exists := s.Machines[id]
	return exists && !s.node(id)
}

func (s *search) rules() {
	for _, rule := range s.Rules {
		service := ServiceOf(rule.Description)
		if !slices.Equal(rule.TargetTags, []string{s.workerTag}) ||
			!IsProbeRule(rule) && (service == "" || !controllersName(rule.Name)) {
			continue
		}
		s.claim(rule.ID(""), rule.UID, "it is a controller's rule, aimed at this cluster's workers")
		name := strings.TrimPrefix(rule.Name, "k8s-fw-")
		if IsProbeRule(rule) {
			name = strings.TrimSuffix(strings.TrimSuffix(name, "-hc"), "-http")
		}
		s.named[name] = service
		if id, shared := strings.CutSuffix(name, "-node"); shared && IsProbeRule(rule) {
			s.named[name], s.named["k8s-ig--"+strings.TrimPrefix(id, "k8s-")] = "", ""
		}
	}
}

func (s *search) routes() {
	// The pods' range may have left state already. On a network that only this cluster uses, it is not needed.
	alone := s.ownsNetwork && !s.pods.IsValid()
	for id, network := range s.Machines {
		_, made := s.addresses[id]
		alone = alone && (network != s.Network || made || s.node(id))
	}
	// Two clusters may have been given one range, so the name must fit too: 26 characters of the cluster's, and a UUID.
	const uuidLength = 36
	prefix := s.name[:min(len(s.name), 26)] + "-"
	for _, route := range s.Routes {
		id := path.Join(path.Dir(path.Dir(s.Network)), "routes", route.Name)
		fits := strings.HasPrefix(route.Name, prefix) && len(route.Name) == len(prefix)+uuidLength
		switch {
		case !nodeRoute(route), s.foreignMachine(route.NextHop):
		case s.node(route.NextHop):
			s.claim(id, route.UID, "it routes "+route.Destination+" to one of this cluster's nodes")
		case fits && (alone || IsPodRoute(route, s.pods)):
			s.claim(id, route.UID, "it routes this cluster's pods in "+route.Destination+" to a node that is gone")
		}
	}
}

func (s *search) volumes(remove bool) {
	keep := func(disk kinds.SeenObject, why string) { s.keep("the volume " + disk.ID + ", " + why) }
	for _, disk := range s.in("disks") {
		ours := s.Account != "" && disk.Labels[kinds.VolumeOwnerLabel] == s.Account ||
			slices.ContainsFunc(s.recorded, func(r schemas.Record) bool {
				return r.ID == disk.ID && r.Attrs.Text("uid") == disk.UID
			})
		switch {
		case !ours && disk.Labels[kinds.VolumeClusterLabel] == s.name:
			keep(disk, "which has this cluster's name but not its id, so it may be an earlier cluster's")
		case !ours:
		case slices.ContainsFunc(disk.Users, s.foreignMachine):
			keep(disk, "which a machine outside this cluster uses")
		case remove:
			s.claim(disk.ID, disk.UID, "it is labelled as this cluster's volume, and --delete-volumes is given")
		default:
			keep(disk, "since --delete-volumes is not given")
		}
	}
}

func (s *search) in(collection string) (objects []kinds.SeenObject) {
	for _, object := range s.Objects {
		if collectionOf(object.ID) == collection {
			objects = append(objects, object)
		}
	}
	return objects
}
