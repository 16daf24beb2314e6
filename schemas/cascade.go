package schemas

import (
	"fmt"
	"strings"
)

// Cascade is what the deletion of an object takes with it.
type Cascade struct {
	Casualties []Casualty
	// Unread says why the list may lack objects that hold data.
	Unread string
	// Skipped names what was not looked at, where that is by design or unlikely to hide a loss.
	Skipped string
	// Stays says that the object is not deleted at all, since Kubernetes made it.
	Stays bool
}

// Casualty is an object that goes when another is deleted.
type Casualty struct {
	ID     string `json:"id"`
	UID    string `json:"-"`
	Origin Origin `json:"origin"`
	// Data says that it holds data, whoever made it.
	Data bool `json:"data,omitempty"`
}

// Origin is who made a casualty.
type Origin string

// The origins.
const (
	// Managed objects were written by this cluster's Slipway.
	Managed Origin = "slipway"
	// Derived objects were made by a controller for an object that goes too, or are going already.
	Derived Origin = "controller"
	// Foreign objects are other people's.
	Foreign Origin = "other"
)

// Lost reports whether no apply would bring the object back as it was.
func (c Casualty) Lost() bool { return c.Data || c.Origin == Foreign }

// Beyond returns the IDs of the casualties that an earlier cascade did not show, leaving out those that a controller
// made. If the earlier one was marked Unread, the user has accepted unknown losses, so only Slipway's own objects
// count.
func (c Cascade) Beyond(shown Cascade) (ids []string) {
	known := make(map[string]bool, len(shown.Casualties))
	for _, casualty := range shown.Casualties {
		known[casualty.ID] = true
	}
	for _, casualty := range c.Casualties {
		if !known[casualty.ID] && (casualty.Origin == Managed || casualty.Lost() && shown.Unread == "") {
			ids = append(ids, casualty.ID)
		}
	}
	return ids
}

// Some lists the first few of some names, and counts the rest.
func Some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
