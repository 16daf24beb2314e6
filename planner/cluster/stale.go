package cluster

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// ErrStale is in the error for a state that lacks part of its cluster.
var ErrStale = errors.New("state is missing, or older than the cluster")

// Live is what the cloud has, for checking a state against it.
type Live struct {
	kinds.Inventory
	// Observed answers Queries, and Machines answers MachineQueries.
	Observed, Machines planner.Observed
	// Owner is the mark that state claims, if any. LetGoListed says that state lists all that was let go.
	Owner       schemas.Owner
	LetGoListed bool
	// Restoring says that the Kubernetes objects are a snapshot's.
	Restoring bool
}

// MachineQueries asks for the control-plane machines that Queries leaves out. Their metadata names the keys in use.
func (p *Planner) MachineQueries() (queries []schemas.Query) {
	for _, e := range p.Entries {
		if e.Record != nil && isControlPlaneMachine(e) && (p.NoRefresh || !e.Selected) {
			queries = append(queries, schemas.Query{Object: e.Record.Object(), Attrs: e.Record.Attrs, Recorded: true})
		}
	}
	return queries
}

// KeySecrets returns the secrets whose newest versions CheckState needs: those of keys and CAs, and of whatever is to
// be made.
func (p *Planner) KeySecrets() []string {
	exists, secrets := map[string]bool{}, map[string]bool{}
	for _, e := range p.Entries {
		if e.Kind == kinds.SecretKind && e.Record != nil {
			exists[e.Record.ID] = true
		}
	}
	for _, e := range p.Entries {
		switch {
		case e.Kind.Provider != kinds.PKI, e.Resource == nil, !exists[e.Wanted.Text("secret")]:
		case e.Record == nil, e.Record.Attrs["version"] == nil, e.Resource.Holds != "":
			secrets[e.Wanted.Text("secret")] = true
		}
	}
	return slices.Sorted(maps.Keys(secrets))
}

// CheckState refuses a state that lacks objects or keys of its cluster, since a plan from it would make them again or
// leave them behind. Call it before Plan. A state that is not LetGoListed has no list of what was let go, so it
// returns a record for each marked object that neither state nor the spec has.
func (p *Planner) CheckState(live Live) (letGo []schemas.Record, err error) {
	var lacking []string
	for _, marked := range p.Unrecorded(live) {
		if !live.LetGoListed && marked.Owner == live.Owner && p.Declared(marked.Object) == nil {
			letGo = append(letGo, p.LetGoRecord(marked))
		} else {
			lacking = append(lacking, marked.ID)
		}
	}
	if lacking = append(lacking, p.unrecordedKeys(live)...); len(lacking) > 0 {
		return nil, fmt.Errorf("%w: it lacks %s. Put the current state in its place, or run `slipway state recover`, "+
			"which adds what it lacks",
			ErrStale, schemas.Some(lacking))
	}
	p.rules.LetGo = slices.Concat(p.rules.LetGo, letGo)
	return letGo, nil
}

// LetGoRecord returns the record for an object that is known only by its mark. It assumes that the object needs
// every part of the network.
func (p *Planner) LetGoRecord(marked kinds.Marked) schemas.Record {
	var needs []schemas.Address
	for _, e := range p.Entries {
		inNetwork := e.Record != nil && !e.Record.Retired && e.Record.Block == NetworkBlock
		if inNetwork && (marked.Type != kinds.FirewallKind.Type || e.Kind == kinds.NetworkKind) {
			needs = append(needs, e.Record.Address)
		}
	}
	slices.SortFunc(needs, schemas.Address.Compare)
	return letGoRecord(marked.Object, marked.Attrs.Text("uid"), needs)
}

// Unrecorded returns the marked objects that state does not account for.
func (p *Planner) Unrecorded(live Live) (strays []kinds.Marked) {
	known, uids := map[schemas.Object]bool{}, map[string]bool{}
	for _, record := range p.rules.LetGo {
		known[record.Object()], uids[record.Attrs.Text("uid")] = true, true
	}
	for _, e := range p.Entries {
		if e.Record != nil {
			known[e.Record.Object()] = true
			uids[e.Record.Attrs.Text("uid")], uids[live.Observed[e.Record.Object()].Attrs.Text("uid")] = true, true
		}
	}
	delete(uids, "")
	marked := slices.Clone(live.Marked)
	for _, e := range p.Entries {
		// Unless the inventory is whole, the only Kubernetes objects that were seen are those that the plan asked for.
		object, seen := e.WantedObject(), live.Observed[e.WantedObject()]
		bearsOurMark := live.Owner.UID != "" && seen.Mark == live.Owner
		if e.Kind == kinds.ObjectKind && e.Record == nil && !live.IncludesKubernetes && bearsOurMark {
			marked = append(marked, kinds.Marked{Object: object, Owner: seen.Mark, Attrs: seen.Attrs})
		}
	}
	// Ignore another cluster of the same name, unless no object bears our own mark.
	ours := slices.ContainsFunc(marked, func(m kinds.Marked) bool { return m.Owner == live.Owner })
	restoring := live.Restoring || p.Recorded(kinds.RestoreAddress) != nil
	// Several specs of one name may share a Kubernetes cluster, each with its own objects.
	related := map[schemas.Owner]bool{live.Owner: true}
	for _, m := range marked {
		related[m.Owner] = related[m.Owner] || p.Declared(m.Object) != nil || !p.DeclaresAny()
	}
	for _, m := range marked {
		e := p.Declared(m.Object)
		switch {
		case known[m.Object], ours && m.Owner != live.Owner:
		case m.Type == kinds.ObjectKind.Type && (restoring || !related[m.Owner] || uids[m.Attrs.Text("uid")]):
		case p.External(m.ID), e != nil && e.Resource.Import != "":
		default:
			strays = append(strays, m)
		}
	}
	return strays
}

var secretVersion = regexp.MustCompile(`projects/[^/\s]+/secrets/[\w-]+/versions/\d+`)

// unrecordedKeys returns the versions of keys that are newer than state's, and that a plan would supersede with a new
// key. A newer version that nothing uses is left alone, since a step that was cut off may have left it.
func (p *Planner) unrecordedKeys(live Live) (versions []string) {
	recorded, used, making := map[string]int{}, map[string]int{}, map[string]*planner.Entry{}
	note := func(highest map[string]int, version string) {
		secret := secretOf(version)
		highest[secret] = max(highest[secret], kinds.VersionNumber(version))
	}
	for _, e := range p.Entries {
		switch {
		case e.Kind.Provider == kinds.PKI && e.Record != nil && e.Record.Attrs["version"] != nil:
			note(recorded, e.Record.Attrs.Text("version"))
		case e.Kind.Provider == kinds.PKI && e.Resource != nil:
			making[e.Wanted.Text("secret")] = e
		case e.Record != nil && isControlPlaneMachine(e):
			metadata := fmt.Sprint(live.Observed[e.Record.Object()].Attrs["metadata"],
				live.Machines[e.Record.Object()].Attrs["metadata"])
			for _, version := range secretVersion.FindAllString(metadata, -1) {
				note(used, version)
			}
		}
	}
	for _, secret := range slices.Sorted(maps.Keys(live.Newest)) {
		newest, e := kinds.VersionNumber(live.Newest[secret]), making[secret]
		switch {
		case newest <= recorded[secret]:
		case e != nil && e.Resource.Holds == "" && (e.Record != nil || recorded[secret] == 0):
			// A certificate or a token costs nothing to issue again.
		case e != nil && (e.Record != nil && newest == recorded[secret]+1 || recorded[secret] == 0):
			// An apply was interrupted after it made the key, or a destroy before it deleted the key.
			e.Unrecorded = schemas.Attrs{"version": schemas.String(live.Newest[secret])}
		case e != nil, used[secret] > recorded[secret], len(used) == 0 && !p.Destroy:
			versions = append(versions, "the key "+live.Newest[secret])
		}
	}
	return versions
}
