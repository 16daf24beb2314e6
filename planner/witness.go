package planner

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// ErrStale is in the error for a state that lacks part of its cluster.
var ErrStale = errors.New("state is missing, or older than the cluster")

// Testimony is what the cloud has to say about a state.
type Testimony struct {
	kinds.Inventory
	// Observed answers Queries, and Members answers MemberQueries.
	Observed, Members Observed
	// Owner is the mark that state claims, if any. Complete says that state lists all that was let go.
	Owner    schemas.Owner
	Complete bool
	// Restoring says that the Kubernetes objects are a snapshot's.
	Restoring bool
}

// MemberQueries asks for the control plane's machines, which say which keys are in use, where Queries may not.
func (p *Planner) MemberQueries() (queries []schemas.Query) {
	for _, e := range p.entries {
		if e.record != nil && e.member() && (p.NoRefresh || !e.selected) {
			queries = append(queries, schemas.Query{Object: e.record.Object(), Attrs: e.record.Attrs, Recorded: true})
		}
	}
	return queries
}

// KeySecrets returns the secrets whose newest versions Witness needs: those of keys and CAs, and of whatever is to be made.
func (p *Planner) KeySecrets() []string {
	exists, secrets := map[string]bool{}, map[string]bool{}
	for _, e := range p.entries {
		if e.kind == kinds.SecretKind && e.record != nil {
			exists[e.record.ID] = true
		}
	}
	for _, e := range p.entries {
		switch {
		case e.kind.Provider != kinds.PKI, e.resource == nil, !exists[e.draft.Text("secret")]:
		case e.record == nil, e.record.Attrs["version"] == nil, e.resource.Holds != "":
			secrets[e.draft.Text("secret")] = true
		}
	}
	return slices.Sorted(maps.Keys(secrets))
}

// Witness refuses a state that lacks objects or keys of its cluster, since a plan from it would make them again or
// leave them behind. Call it before Plan. From a state that is not Complete it returns the records of what must have
// been let go.
func (p *Planner) Witness(t Testimony) (letGo []schemas.Record, err error) {
	var lacking []string
	for _, marked := range p.Unrecorded(t) {
		if !t.Complete && marked.Owner == t.Owner && p.declared[marked.Object] == nil {
			letGo = append(letGo, p.Stray(marked))
		} else {
			lacking = append(lacking, marked.ID)
		}
	}
	if lacking = append(lacking, p.unrecordedKeys(t)...); len(lacking) > 0 {
		return nil, fmt.Errorf("%w: it lacks %s. Put the current state in its place, or run `slipway state recover`, which adds what it lacks",
			ErrStale, schemas.Some(lacking))
	}
	p.LetGo = slices.Concat(p.LetGo, letGo)
	return letGo, nil
}

// Declares reports whether the spec describes an object.
func (p *Planner) Declares(object schemas.Object) bool { return p.declared[object] != nil }

// Stray returns the record that lets go of an object of which nothing is known. It may need any part of the network.
func (p *Planner) Stray(marked kinds.Marked) schemas.Record {
	var needs []schemas.Address
	for address, e := range p.recorded {
		if e.record.Block == NetworkBlock && (marked.Type != kinds.FirewallKind.Type || e.kind == kinds.NetworkKind) {
			needs = append(needs, address)
		}
	}
	slices.SortFunc(needs, schemas.Address.Compare)
	return LetGo(marked.Object, marked.Attrs.Text("uid"), needs)
}

// Unrecorded returns the marked objects that state does not account for.
func (p *Planner) Unrecorded(t Testimony) (strays []kinds.Marked) {
	known, uids := map[schemas.Object]bool{}, map[string]bool{}
	for _, record := range p.LetGo {
		known[record.Object()], uids[record.Attrs.Text("uid")] = true, true
	}
	for _, e := range p.entries {
		if e.record != nil {
			known[e.record.Object()] = true
			uids[e.record.Attrs.Text("uid")], uids[t.Observed[e.record.Object()].Attrs.Text("uid")] = true, true
		}
	}
	delete(uids, "")
	marked := slices.Clone(t.Marked)
	for _, e := range p.entries {
		// A plan lists no Kubernetes objects but those that it asks for.
		object := schemas.Object{Type: e.kind.Type, ID: e.draftID}
		if seen := t.Observed[object]; e.kind == kinds.ObjectKind && e.record == nil && !t.Whole && t.Owner.UID != "" && seen.Mark == t.Owner {
			marked = append(marked, kinds.Marked{Object: object, Owner: seen.Mark, Attrs: seen.Attrs})
		}
	}
	// Another cluster of the same name is none of our business, unless it is the only one.
	ours := slices.ContainsFunc(marked, func(m kinds.Marked) bool { return m.Owner == t.Owner })
	restoring := t.Restoring || p.recorded[kinds.RestoreAddress] != nil
	// Several specs of one name may share a Kubernetes cluster, each with its own objects.
	related := map[schemas.Owner]bool{t.Owner: true}
	for _, m := range marked {
		related[m.Owner] = related[m.Owner] || p.declared[m.Object] != nil || len(p.declared) == 0
	}
	for _, m := range marked {
		e := p.declared[m.Object]
		switch {
		case known[m.Object], m.Type == kinds.ObjectKind.Type && (restoring || !related[m.Owner] || uids[m.Attrs.Text("uid")]), ours && m.Owner != t.Owner:
		case p.borrowed[m.ID], e != nil && e.resource.Import != "":
		default:
			strays = append(strays, m)
		}
	}
	return strays
}

var secretVersion = regexp.MustCompile(`projects/[^/\s]+/secrets/[\w-]+/versions/\d+`)

// unrecordedKeys returns the versions of keys that are newer than state's, and that a plan would displace. A newer
// version that nothing uses is left alone, since a step that was cut off may have left it.
func (p *Planner) unrecordedKeys(t Testimony) (versions []string) {
	recorded, used, making := map[string]int{}, map[string]int{}, map[string]*entry{}
	note := func(highest map[string]int, version string) {
		secret := path.Dir(path.Dir(version))
		highest[secret] = max(highest[secret], kinds.VersionNumber(version))
	}
	for _, e := range p.entries {
		switch {
		case e.kind.Provider == kinds.PKI && e.record != nil && e.record.Attrs["version"] != nil:
			note(recorded, e.record.Attrs.Text("version"))
		case e.kind.Provider == kinds.PKI && e.resource != nil:
			making[e.draft.Text("secret")] = e
		case e.record != nil && e.member():
			metadata := fmt.Sprint(t.Observed[e.record.Object()].Attrs["metadata"], t.Members[e.record.Object()].Attrs["metadata"])
			for _, version := range secretVersion.FindAllString(metadata, -1) {
				note(used, version)
			}
		}
	}
	for _, secret := range slices.Sorted(maps.Keys(t.Newest)) {
		newest, e := kinds.VersionNumber(t.Newest[secret]), making[secret]
		switch {
		case newest <= recorded[secret]:
		case e != nil && e.resource.Holds == "" && (e.record != nil || recorded[secret] == 0):
			// A certificate or a token costs nothing to issue again.
		case e != nil && (e.record != nil && newest == recorded[secret]+1 || recorded[secret] == 0):
			e.unrecorded = t.Newest[secret] // an apply was cut off after it made the key, or a destroy before it deleted it
		case e != nil, used[secret] > recorded[secret], len(used) == 0 && !p.Destroy:
			versions = append(versions, "the key "+t.Newest[secret])
		}
	}
	return versions
}
