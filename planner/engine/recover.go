package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

const recoveryLimits = `What the live objects cannot tell:
  - Imports: an imported object bears no mark until it changes. Its import block adopts it again.
  - Protections and the validity of certificates are as the spec has them now.
`

// Recover rebuilds lost or outdated state from the spec and the marks on live objects. The uid chooses among several
// clusters of the spec's name, and may be empty.
func (s *Session) Recover(ctx context.Context, uid string) error {
	if err := s.load(ctx); err != nil {
		return err
	}
	return s.withLock(ctx, "state recover", func(l locked) error {
		return (&recovering{Session: s, store: l.store}).run(ctx, l.conn, uid)
	})
}

// recovering is one run of state recover.
type recovering struct {
	*Session
	store *state.Store
	owner schemas.Owner
	// marked are the live objects that have the owner's mark, and keys says which keys they use.
	marked  []kinds.Marked
	keys    blueprint.Keys
	apiDown bool
}

func (r *recovering) run(ctx context.Context, conn *connection, uid string) error {
	old := r.store.Snapshot()
	inventory, err := r.inventory(ctx, conn, nil, r.spec.Cluster.Kubeconfig != "")
	if err != nil {
		return err
	}
	if err := r.chooseOwner(inventory.Marked, old, uid); err != nil {
		return err
	}
	// The resources depend on what exists. So search twice: first with the zones that were seen, and then also with the
	// keys and sizes that the first search found.
	seeds := slices.Concat(old.Records, blueprint.Sighted(r.spec, r.marked))
	records, _, _, err := r.search(ctx, seeds, nil)
	if err != nil {
		return err
	}
	if err := r.readKeys(ctx, conn, records); err != nil {
		return err
	}
	seeds = slices.DeleteFunc(records, isKeyRecord)
	former := blueprint.FormerGrants(seeds)
	records, outputs, missing, err := r.search(ctx, slices.Concat(seeds, r.keys.Records), former)
	if err != nil {
		return err
	}
	missing = slices.DeleteFunc(missing, func(address schemas.Address) bool {
		return slices.ContainsFunc(former, func(grant schemas.Resource) bool { return grant.Address == address })
	})
	var text strings.Builder
	fmt.Fprintf(&text, "Recovered %d of %d resources.\n", len(records), len(records)+len(missing))
	for _, address := range missing {
		fmt.Fprintf(&text, "  not found: %s\n", address.String())
	}
	if r.apiDown {
		text.WriteString("The Kubernetes API cannot be reached: run this again once it can, or add --internal.\n")
	}
	if err := r.store.Claim(r.owner, r.spec.Cluster.Project); err != nil {
		return err
	}
	if err := errors.Join(r.merge(old.Records, records), r.store.SetOutputs(outputs)); err != nil {
		return err
	}
	strays, err := r.recordStrays(ctx)
	for _, id := range strays {
		fmt.Fprintf(&text, "  not in the spec, and left as it is: %s\n", id)
	}
	if err == nil {
		err = r.UI.Result(text.String() + recoveryLimits)
	}
	return err
}

func (r *recovering) chooseOwner(marked []kinds.Marked, old *state.Snapshot, uid string) error {
	name, marks := r.spec.Cluster.Name, map[string]bool{}
	for _, m := range marked {
		marks[m.Owner.UID] = true
	}
	uids := slices.Sorted(maps.Keys(marks))
	switch {
	case uid == "" && len(old.Records) > 0 && marks[old.Owner.UID]:
		uid = old.Owner.UID
	case uid == "" && len(uids) != 1:
		return fmt.Errorf("the live objects bear %d marks of cluster %q %q: check the project and the name, "+
			"or choose with --uid", len(uids), name, uids)
	case uid == "":
		uid = uids[0]
	case !marks[uid]:
		return fmt.Errorf("no object bears the mark of cluster %q with the id %s", name, uid)
	}
	if len(old.Records) > 0 && uid != old.Owner.UID {
		return fmt.Errorf("the state in %s is that of another cluster named %q than the one that runs: "+
			"move it aside first", r.stateName(), name)
	}
	r.owner = schemas.Owner{Cluster: name, UID: uid}
	r.marked = slices.DeleteFunc(marked, func(m kinds.Marked) bool { return m.Owner != r.owner })
	return nil
}

// isKeyRecord reports whether a record says which keys are in use.
func isKeyRecord(record schemas.Record) bool {
	return kinds.Lookup(record.Address.Type).Provider == kinds.PKI || record.Address.Type == kinds.RotationKind.Type
}

// readKeys asks the control-plane machines which keys they trust, since the newest version of a secret need not be the
// one in use.
func (r *recovering) readKeys(ctx context.Context, conn *connection, records []schemas.Record) error {
	if r.spec.ControlPlane == nil {
		return nil
	}
	newest, err := conn.Cloud.NewestVersions(ctx, blueprint.KeySecrets(r.spec.Cluster))
	if err != nil {
		return err
	}
	r.keys, err = blueprint.ReadKeys(r.spec, records, newest, func(secret, public string) (string, error) {
		return conn.Keys.FindPublic(ctx, secret, public)
	})
	return err
}

// search looks for the spec's objects, and for more. It builds the spec's resources as if state held the known records.
func (r *recovering) search(
	ctx context.Context, known []schemas.Record, more []schemas.Resource,
) (records []schemas.Record, _ schemas.Attrs, _ []schemas.Address, err error) {
	if err := r.keepNames(ctx, known); err != nil {
		return nil, nil, nil, err
	}
	desired, diags := r.keys.Build(r.spec, known)
	if err := r.showSpecError(diags); err != nil {
		return nil, nil, nil, err
	}
	desired.Resources = append(desired.Resources, more...)
	recovery, err := cluster.NewRecovery(desired, r.keys.Records, r.marked)
	if err != nil {
		return nil, nil, nil, r.showSpecError(err)
	}
	conn, err := r.connect(r.access(&state.Snapshot{Owner: r.owner, Project: desired.Project}, recovery.Get))
	for err == nil {
		var queries []schemas.Query
		if queries, err = recovery.Queries(); err == nil && len(queries) == 0 {
			return recovery.Result()
		} else if err == nil {
			// Go on without an API that is down, since repairing it may need this very state.
			observed := conn.observe(ctx, queries)
			maps.DeleteFunc(observed, func(_ schemas.Object, seen schemas.Observation) bool {
				down := errors.Is(seen.Err, kinds.ErrUnreachable) && r.spec.ControlPlane != nil
				r.apiDown = r.apiDown || down
				return down
			})
			err = recovery.Learn(observed)
		}
	}
	return nil, nil, nil, err
}

// merge adds what state lacks. Keys, images and the nodes provider's kinds change without a new ID, so for those the
// found record replaces the old one.
func (r *recovering) merge(old, found []schemas.Record) error {
	recorded := map[schemas.Object]bool{}
	var drop []schemas.RecordKey
	for _, record := range old {
		if isKeyRecord(record) && !strings.Contains(record.Block, ".") {
			drop = append(drop, record.Key())
		}
		kind := kinds.Lookup(record.Address.Type)
		recorded[schemas.Object{Type: kind.Type, ID: record.ID}] = kind != kinds.ImageKind &&
			kind.Provider != kinds.PKI && (kind.Provider != kinds.Nodes || r.apiDown)
	}
	var put []schemas.Record
	for _, record := range found {
		if recorded[record.Object()] || record.Address.Type == kinds.RotationKind.Type {
			continue
		}
		former, _ := r.store.Get(record.Key()) // if it was of another object, recordStrays finds that one
		record.Protected = record.Protected || former.Protected
		put = append(put, record)
	}
	if len(r.keys.Rotation.Keys) > 0 {
		put = append(put, r.keys.RotationRecord())
	}
	return r.store.Write(put, drop)
}

// recordStrays records the objects that have the mark and are not in the spec. It returns the IDs of those that it
// leaves unmanaged.
func (r *recovering) recordStrays(ctx context.Context) (strays []string, err error) {
	snapshot := r.store.Snapshot()
	pl, err := r.plannerFor(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	conn, err := r.connect(r.access(snapshot, r.store.Get))
	if err != nil {
		return nil, err
	}
	live, err := r.readLive(ctx, pl, snapshot, conn, true)
	if err != nil {
		return nil, err
	}
	var letGo, spent []schemas.Record
	for _, marked := range pl.Unrecorded(live) {
		if blueprint.Spent(marked, snapshot.Records) {
			spent = append(spent, blueprint.Unwanted(marked))
		} else {
			letGo, strays = append(letGo, pl.LetGoRecord(marked)), append(strays, marked.ID)
		}
	}
	records := append(letGo, withLiveAttrs(ctx, conn, spent)...)
	snapshot.Facts.Complete, snapshot.Facts.BlankDisks = live.IncludesKubernetes, false
	return strays, errors.Join(r.store.Write(records, nil), r.store.SetFacts(snapshot.Facts))
}
