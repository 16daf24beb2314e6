package state

import "slices"

// Plans remembers the saved plans that applies have begun, so that none is carried out twice.
type Plans struct {
	Begun []string `json:"begun,omitempty"`
	// Open is the saved plan that the last apply began and did not finish, if any.
	Open string `json:"open,omitempty"`
}

// SetOpenPlan notes, durably, that the saved plan with this id is being applied. An empty id says that none is.
func (s *Store) SetOpenPlan(id string) error { return s.commit(entry{Plan: &id}) }

func (p *Plans) open(id string) {
	if p.Open = id; id != "" && !slices.Contains(p.Begun, id) {
		p.Begun = append(slices.Clip(p.Begun), id) // a snapshot may share the list
	}
}
