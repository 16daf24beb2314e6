package cloud

import (
	"bytes"
	"path"
)

// applyUpdates serves only updates that leave a machine running. Those can change its metadata, labels and tags.
func (m *manager) applyUpdates(r *call) {
	var sent struct {
		Instances []string `json:"instances"`
		Least     string   `json:"minimalAction"`
		Most      string   `json:"mostDisruptiveAllowedAction"`
	}
	r.decode(&sent)
	r.choose("minimalAction", &sent.Least, "NONE", "REFRESH")
	r.check(sent.Most == "REFRESH", "mostDisruptiveAllowedAction", sent.Most, "The sandbox only refreshes instances.")
	r.checkBetween("instances", len(sent.Instances), 1, 1000)
	for _, reference := range sent.Instances {
		member := r.members[r.resolve("instances", reference, "instances")]
		if member == nil || member.fleet != m.fleet {
			r.check(false, "instances", reference, "The instance is not a member of the group.")
			return
		}
		former, exists := r.at(member.template).(*template)
		r.require(exists && bytes.Equal(r.fixedPart(former, m), r.fixedPart(r.at(m.InstanceTemplate).(*template), m)),
			"Effective update action for instance %s is REPLACE, which is greater than the most disruptive allowed "+
				"action REFRESH.", member.path)
		r.onSuccess(func() {
			if member.template = m.InstanceTemplate; member.action == settled {
				r.schedule(member, refreshing)
			}
		})
	}
}

// fixedPart returns what a refresh cannot change of a template's instances.
func (r *call) fixedPart(t *template, m *manager) []byte {
	i := r.instanceFrom(t, m, "any")
	i.Metadata, i.Tags, i.labelled = metadata{}, tags{}, labelled{}
	return encode(i)
}

func (r *call) refresh(member *managedInstance, m *manager) {
	live := member.instance(r.Cloud)
	t, exists := r.at(member.template).(*template)
	if member.action = settled; live == nil || !exists {
		r.schedule(member, recreating)
		return
	}
	changed, wanted := *live, r.instanceFrom(t, m, path.Base(member.path))
	changed.Metadata, changed.Tags = wanted.Metadata, wanted.Tags
	changed.Metadata.prepare(r)
	changed.Tags.prepare(r)
	changed.label(r, wanted.Labels)
	r.atomically(func() { r.put(&changed) })
}
