package cluster

import (
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// balancers works from the machines outwards. A part of a load balancer is ours if its name or description is one
// that a controller writes, it sends traffic to nothing of anyone else's, and it either sends traffic to something of
// ours or is named by one of our firewall rules.
func (s *search) balancers() {
	for _, group := range s.in("instanceGroups") {
		if name := path.Base(group.ID); strings.HasPrefix(name, "k8s-ig") && s.holdsNodes(group) {
			s.named[name] = "" // a group of this name in another zone is ours too, even if it is empty
		}
	}
	for _, group := range s.in("instanceGroups") {
		if strings.HasPrefix(path.Base(group.ID), "k8s-ig") && s.isNamed(group) && !s.servesForeignMachines(group) {
			s.claim(group.ID, group.UID, "it is the controller's group of this cluster's nodes")
		}
	}
	for _, pool := range s.in("targetPools") {
		if ServiceOf(pool.Description) != "" &&
			(s.holdsNodes(pool) || s.isNamed(pool) && !slices.ContainsFunc(pool.Behind, s.foreignMachine)) {
			s.claimPart(pool)
		}
	}
	s.backendServices()
	for _, rule := range s.in("forwardingRules") {
		if ServiceOf(rule.Description) != "" && len(rule.Behind) > 0 && s.allOurs(rule.Behind) {
			s.claimPart(rule)
			s.named[path.Base(rule.ID)] = ServiceOf(rule.Description)
		}
	}
	// An address that a user reserved for a Service has neither the balancer's name nor the description.
	for _, address := range s.in("addresses") {
		if ServiceOf(address.Description) != "" && s.isNamed(address) && s.allOurs(address.Users) {
			s.claimPart(address)
		}
	}
	s.healthChecks()
	for _, shared := range slices.Concat(s.in("instanceGroups"), s.in("targetPools")) {
		if slices.ContainsFunc(shared.Behind, s.node) && slices.ContainsFunc(shared.Behind, s.foreignMachine) {
			s.keep(shared.ID + " and its balancers, which also serve machines outside this cluster")
		}
	}
}

// servesForeignMachines reports whether a group holds another's machine, or shares a backend service with a group that
// does.
func (s *search) servesForeignMachines(group kinds.SeenObject) bool {
	peers := []string{group.ID}
	for _, service := range s.in("backendServices") {
		if slices.Contains(service.Behind, group.ID) {
			peers = append(peers, service.Behind...)
		}
	}
	return slices.ContainsFunc(s.in("instanceGroups"), func(peer kinds.SeenObject) bool {
		return slices.Contains(peers, peer.ID) && slices.ContainsFunc(peer.Behind, s.foreignMachine)
	})
}

func (s *search) backendServices() {
	for _, service := range s.in("backendServices") {
		// A service that several Services share has no description.
		if ServiceOf(service.Description) == "" && !controllersName(path.Base(service.ID)) {
			continue
		}
		var pools []schemas.Address
		others := slices.DeleteFunc(slices.Clone(service.Behind), func(group string) bool {
			address, managed := s.addresses[strings.Replace(group, "/instanceGroups/", "/instanceGroupManagers/", 1)]
			if managed {
				pools = append(pools, address)
			}
			return managed
		})
		if s.allOurs(others) && (len(service.Behind) > 0 || s.isNamed(service)) {
			s.claimPart(service, pools...)
		}
	}
}

func (s *search) healthChecks() {
	users := map[string][]string{}
	for _, object := range s.Objects {
		for _, check := range object.Checks {
			users[check] = append(users[check], object.ID)
		}
	}
	for _, check := range slices.Concat(s.in("healthChecks"), s.in("httpHealthChecks")) {
		shaped := ServiceOf(check.Description) != "" || controllersName(path.Base(check.ID))
		if shaped && s.allOurs(users[check.ID]) && (len(users[check.ID]) > 0 || s.isNamed(check)) {
			s.claim(check.ID, check.UID, "it checks the nodes of this cluster's balancers, and no others")
		}
	}
}

func (s *search) holdsNodes(object kinds.SeenObject) bool {
	return slices.ContainsFunc(object.Behind, s.node) && !slices.ContainsFunc(object.Behind, s.foreignMachine)
}

// isNamed reports whether something that is proven ours names the object, and agrees with it on the Service.
func (s *search) isNamed(object kinds.SeenObject) bool {
	service, named := s.named[path.Base(object.ID)]
	// A name is unique only within its region or zone.
	place := placeOf(object.ID)
	near := place == "global" || s.Region == "" || strings.HasPrefix(place+"-", s.Region+"-")
	return named && near && (service == "" || service == ServiceOf(object.Description))
}

func (s *search) allOurs(ids []string) bool {
	return !slices.ContainsFunc(ids, func(id string) bool {
		_, ours := s.found[id]
		return !ours
	})
}

func (s *search) claimPart(object kinds.SeenObject, uses ...schemas.Address) {
	proof := "it balances Services of this cluster"
	if service := ServiceOf(object.Description); service != "" {
		proof = "it balances this cluster's Service " + service
	}
	s.claim(object.ID, object.UID, proof, uses...)
}
