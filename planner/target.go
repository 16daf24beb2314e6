package planner

import (
	"fmt"

	"github.com/slipway-dev/slipway/schemas"
)

// narrow reads Targets and Replace, and marks the entries that the plan is about.
func (p *Planner) narrow() error {
	staying, leaving := map[schemas.Address]bool{}, map[schemas.Address]bool{}
	for _, text := range p.Replace {
		address, err := schemas.ParseAddress(text)
		if err != nil {
			return fmt.Errorf("--replace: %w", err)
		}
		if p.wanted[address] == nil {
			return fmt.Errorf("--replace: the spec has no resource %s: `slipway state list` shows the addresses, "+
				"keys included", address)
		}
		if kind := p.wanted[address].Kind; kind.Hashed {
			return fmt.Errorf("--replace: a %s is named after its content, so a new one would be the same: "+
				"edit the spec instead", kind.Type)
		}
		if renewed := p.in.Rules.Renew(p.Entries, p.wanted[address]); renewed != nil {
			address = renewed.Address()
		} else {
			p.replacing[address] = true
		}
		staying[address] = true
	}
	if len(p.Targets) == 0 {
		for _, e := range p.Entries {
			e.Selected = true
		}
		return nil
	}

	for _, target := range p.Targets {
		found := false
		for _, e := range p.Entries {
			if !e.matches(target) {
				continue
			}
			found = true
			if e.Resource != nil {
				staying[e.Address()] = true
			} else {
				leaving[e.Address()] = true
			}
		}
		if !found {
			return fmt.Errorf("--target: neither the spec nor state has a block or resource %q: "+
				"`slipway state list` shows the addresses", target)
		}
	}

	// A target that is deleted selects whatever uses it. A target that stays selects whatever it needs.
	wanted, recorded := graph{}, graph{}
	for _, e := range p.Entries {
		if e.Resource != nil {
			wanted.add(e.Resource.Address, e.Resource.Place)
		}
		if e.Record != nil {
			recorded.add(e.Record.Address, e.Record.Place)
		}
	}
	recorded.reversed().reach(leaving)
	for _, e := range p.Entries {
		if e.Record != nil && e.Resource != nil && leaving[e.Record.Address] {
			staying[e.Resource.Address] = true
		}
	}
	// A resource that takes another's address in state would overwrite that record, so select the other too.
	for address := range p.wanted {
		if holder := p.recorded[address]; holder != nil && holder.Resource != nil {
			wanted[address] = append(wanted[address], holder.Resource.Address)
		}
	}
	wanted.reach(staying)
	for _, e := range p.Entries {
		e.Selected = staying[e.Address()] && (e.Resource != nil || !e.Record.Retired) ||
			e.Resource == nil && leaving[e.Address()]
	}
	return nil
}

func (e *Entry) matches(target string) bool {
	if e.Resource != nil {
		return e.Resource.Named(target, e.Resource.Address)
	}
	return e.Record.Named(target, e.Record.Address)
}
