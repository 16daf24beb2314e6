package planner

import (
	"fmt"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// narrow reads Targets and Replace, and marks the entries that the plan is about.
func (p *Planner) narrow() error {
	staying, leaving := map[schemas.Address]bool{}, map[schemas.Address]bool{}
	for _, text := range p.Replace {
		address, err := schemas.ParseAddress(text)
		if err != nil {
			return fmt.Errorf("--replace: %w", err)
		}
		if address.Type == "node_pool" { // the block's own name for it
			address.Type = kinds.NodePoolKind.Type
		}
		if p.wanted[address] == nil {
			return fmt.Errorf("--replace: the spec has no resource %s: `slipway state list` shows the addresses, keys included", address)
		}
		if kind := p.wanted[address].kind; kind.Hashed {
			return fmt.Errorf("--replace: a %s is named after its content, so a new one would be the same: edit the spec instead", kind.Type)
		}
		if pool := p.renewMachines(p.wanted[address]); pool != nil {
			address = pool.address()
		} else {
			p.replacing[address] = true
		}
		staying[address] = true
	}
	if len(p.Targets) == 0 {
		for _, e := range p.entries {
			e.selected = true
		}
		return nil
	}

	for _, target := range p.Targets {
		found := false
		for _, e := range p.entries {
			if !e.matches(target) {
				continue
			}
			found = true
			if e.resource != nil {
				staying[e.address()] = true
			} else {
				leaving[e.address()] = true
			}
		}
		if !found {
			return fmt.Errorf("--target: neither the spec nor state has a block or resource %q: `slipway state list` shows the addresses", target)
		}
	}

	// What goes takes along whatever uses it, and what stays brings whatever it needs.
	wanted, recorded := graph{}, graph{}
	for _, e := range p.entries {
		if e.resource != nil {
			wanted.add(e.resource.Address, e.resource.Place)
		}
		if e.record != nil {
			recorded.add(e.record.Address, e.record.Place)
		}
	}
	recorded.reversed().reach(leaving)
	for _, e := range p.entries {
		if e.record != nil && e.resource != nil && leaving[e.record.Address] {
			staying[e.resource.Address] = true
		}
	}
	// A resource that takes another's address in state brings that other along, whose record it would overwrite.
	for address := range p.wanted {
		if holder := p.recorded[address]; holder != nil && holder.resource != nil {
			wanted[address] = append(wanted[address], holder.resource.Address)
		}
	}
	wanted.reach(staying)
	for _, e := range p.entries {
		e.selected = staying[e.address()] && (e.resource != nil || !e.record.Retired) || e.resource == nil && leaving[e.address()]
	}
	return nil
}

func (e *entry) matches(target string) bool {
	if e.resource != nil {
		return e.resource.Named(target, e.resource.Address)
	}
	return e.record.Named(target, e.record.Address)
}
