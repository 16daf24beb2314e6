package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers/kubernetes"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

const recoveryLimits = `What the live objects cannot tell:
  - Imports: an imported object bears no mark until it changes. Its import block adopts it again.
  - Protections and the validity of certificates are as the spec has them now.
`

func (w *workspace) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recover",
		Short:   "Rebuild lost or outdated state from the spec and the marks on live objects",
		Example: "  slipway state recover && slipway plan",
		Args:    cobra.NoArgs,
	}
	w.internalFlag(cmd)
	uid := cmd.Flags().String("uid", "", "the cluster's unique id, if objects of several bear its name")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx := cmd.Context()
		if err := w.load(ctx); err != nil {
			return err
		}
		store, err := w.open(ctx, "state recover")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		if err := w.check(store.Snapshot()); err != nil {
			return err
		}
		return (&recovering{workspace: w, store: store}).run(ctx, *uid)
	}
	return cmd
}

// recovering is one run of state recover.
type recovering struct {
	*workspace
	store *state.Store
	owner schemas.Owner
	// marked are the live objects that bear the owner's mark, and keys says which keys they use.
	marked  []kinds.Marked
	keys    blueprint.Keys
	apiDown bool
}

func (r *recovering) run(ctx context.Context, uid string) error {
	old := r.store.Snapshot()
	wired, err := r.wire(old, lookup(old))
	if err != nil {
		return err
	}
	inventory, err := r.inventory(ctx, wired, nil, r.spec.Cluster.Kubeconfig != "")
	if err != nil {
		return err
	}
	if err := r.chooseOwner(inventory.Marked, old, uid); err != nil {
		return err
	}
	// The spec is built for what exists: first for its zones, then for its keys, and then for its sizes.
	seeds := slices.Concat(old.Records, blueprint.Sighted(r.spec, r.marked))
	records, _, _, err := r.search(ctx, seeds)
	if err != nil {
		return err
	}
	if err := r.readKeys(ctx, wired, records); err != nil {
		return err
	}
	seeds = slices.DeleteFunc(records, ofKeys)
	records, outputs, missing, err := r.search(ctx, slices.Concat(seeds, r.keys.Records))
	if err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Recovered %d of %d resources.\n", len(records), len(records)+len(missing))
	for _, address := range missing {
		fmt.Fprintf(&text, "  not found: %s\n", report.Clean(address.String()))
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
	strays, err := r.account(ctx)
	for _, id := range strays {
		fmt.Fprintf(&text, "  not in the spec, and left as it is: %s\n", report.Clean(id))
	}
	if err == nil {
		_, err = fmt.Print(text.String(), recoveryLimits)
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
		return fmt.Errorf("the live objects bear %d marks of cluster %q %q: check the project and the name, or choose with --uid", len(uids), name, uids)
	case uid == "":
		uid = uids[0]
	case !marks[uid]:
		return fmt.Errorf("no object bears the mark of cluster %q with the id %s", name, uid)
	}
	if len(old.Records) > 0 && uid != old.Owner.UID {
		return fmt.Errorf("the state in %s is that of another cluster named %q than the one that runs: move it aside first", r.stateName(), name)
	}
	r.owner = schemas.Owner{Cluster: name, UID: uid}
	r.marked = slices.DeleteFunc(marked, func(m kinds.Marked) bool { return m.Owner != r.owner })
	return nil
}

// ofKeys reports whether a record says which keys are in use.
func ofKeys(record schemas.Record) bool {
	return kinds.Lookup(record.Address.Type).Provider == kinds.PKI || record.Address.Type == kinds.RotationKind.Type
}

// readKeys asks the members which keys they trust, since the newest version of a secret need not be the one in use.
func (r *recovering) readKeys(ctx context.Context, wired *wiring, records []schemas.Record) error {
	if r.spec.ControlPlane == nil {
		return nil
	}
	newest, err := wired.cloud.NewestVersions(ctx, blueprint.KeySecrets(r.spec.Cluster))
	if err != nil {
		return err
	}
	r.keys, err = blueprint.ReadKeys(r.spec, records, newest, func(secret, public string) (string, error) {
		return wired.keys.FindPublic(ctx, secret, public)
	})
	return err
}

// search looks for the spec's objects. Known are the records that the spec is built for.
func (r *recovering) search(ctx context.Context, known []schemas.Record) (records []schemas.Record, _ schemas.Attrs, _ []schemas.Address, err error) {
	desired, err := r.desired(ctx, known)
	if err == nil && r.keys.Records != nil {
		var diags hcl.Diagnostics
		desired, diags = r.keys.Build(r.spec, known)
		err = r.explain(diags)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	recovery, err := rules.NewRecovery(desired, r.keys.Records, r.marked)
	if err != nil {
		return nil, nil, nil, r.explain(err)
	}
	wired, err := r.wire(&state.Snapshot{Owner: r.owner, Project: desired.Project}, recovery.Get)
	for err == nil {
		var queries []schemas.Query
		if queries, err = recovery.Queries(); err == nil && len(queries) == 0 {
			return recovery.Result()
		} else if err == nil {
			// It may take this very state to mend the API.
			observed := apply.Observe(ctx, kinds.Lookup, wired.providers, queries)
			maps.DeleteFunc(observed, func(_ schemas.Object, seen schemas.Observation) bool {
				down := errors.Is(seen.Err, kubernetes.ErrUnreachable) && r.spec.ControlPlane != nil
				r.apiDown = r.apiDown || down
				return down
			})
			err = recovery.Learn(observed)
		}
	}
	return nil, nil, nil, err
}

// merge adds what state lacks. Keys, images and what runs on machines change under one ID, so there what was found
// takes the place of what state has.
func (r *recovering) merge(old, found []schemas.Record) error {
	recorded := map[schemas.Object]bool{}
	var drop []schemas.RecordKey
	for _, record := range old {
		if ofKeys(record) && !strings.Contains(record.Block, ".") {
			drop = append(drop, record.Key())
		}
		kind := kinds.Lookup(record.Address.Type)
		recorded[schemas.Object{Type: kind.Type, ID: record.ID}] = kind != kinds.ImageKind && kind.Provider != kinds.PKI && (kind.Provider != kinds.Nodes || r.apiDown)
	}
	var put []schemas.Record
	for _, record := range found {
		if recorded[record.Object()] || record.Address.Type == kinds.RotationKind.Type {
			continue
		}
		former, _ := r.store.Get(record.Key()) // whose object, if it is another and still exists, is accounted for later
		record.Protected = record.Protected || former.Protected
		put = append(put, record)
	}
	if len(r.keys.Rotation.Keys) > 0 {
		put = append(put, r.keys.RotationRecord())
	}
	return r.store.Write(put, drop)
}

// account gives state what bears the mark and is not in the spec, and returns the IDs of what it lets go.
func (r *recovering) account(ctx context.Context) (strays []string, err error) {
	snapshot := r.store.Snapshot()
	desired, err := r.desired(ctx, snapshot.Records)
	if err != nil {
		return nil, err
	}
	wired, err := r.wire(snapshot, r.store.Get)
	if err != nil {
		return nil, err
	}
	maker, err := rules.New(desired, snapshot.Records, nil, rules.Options{LetGo: snapshot.LetGo})
	if err != nil {
		return nil, r.explain(err)
	}
	testimony, err := r.testify(ctx, maker, snapshot, wired, true)
	if err != nil {
		return nil, err
	}
	var letGo, spent []schemas.Record
	for _, marked := range maker.Unrecorded(testimony) {
		if blueprint.Spent(marked, snapshot.Records) {
			spent = append(spent, blueprint.Unwanted(marked))
		} else {
			letGo, strays = append(letGo, maker.LetGoRecord(marked)), append(strays, marked.ID)
		}
	}
	records := append(letGo, described(ctx, wired, spent)...)
	snapshot.Facts.Complete, snapshot.Facts.BlankDisks = testimony.Whole, false
	return strays, errors.Join(r.store.Write(records, nil), r.store.SetFacts(snapshot.Facts))
}
