package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/slipway-dev/slipway/state"
)

// History lists the past snapshots of state, and says where they are kept.
func (s *Session) History(ctx context.Context) (place string, history []state.Version, err error) {
	backend, err := s.locateBackend(ctx)
	if err != nil {
		return "", nil, err
	}
	history, err = backend.History(ctx)
	return backend.String(), history, err
}

// RestoreState makes a past snapshot the current state.
func (s *Session) RestoreState(ctx context.Context, serial int64, autoApprove bool) error {
	backend, err := s.locateBackend(ctx)
	if err != nil {
		return err
	}
	written, err := state.Restore(ctx, backend, serial, func(now, then *state.Snapshot) error {
		if err := s.checkOwner(then); err != nil {
			return err
		}
		if err := s.UI.Result(describeRestore(now, then)); err != nil || autoApprove {
			return err
		}
		return s.UI.Confirm(ctx, fmt.Sprintf("Restore serial %d?", serial))
	})
	if err != nil {
		return err
	}
	return s.resultf("Restored serial %d as serial %d. No object was changed: `slipway plan` shows what differs.\n",
		serial, written)
}

// PushState makes what `state pull` wrote the current state. Another cluster's, or an older one, needs force.
func (s *Session) PushState(ctx context.Context, name string, data []byte, force bool) error {
	backend, err := s.locateBackend(ctx)
	if err != nil {
		return err
	}
	named := s.spec.Cluster
	written, err := state.Push(ctx, backend, data, func(now, then *state.Snapshot) error {
		const advice = "if you mean it, add --force"
		switch {
		case force:
		case then.Owner.Cluster != named.Name || then.Project != named.Project:
			return fmt.Errorf("it is the state of cluster %q in project %q, not of %q in %q: %s", then.Owner.Cluster,
				then.Project, named.Name, named.Project, advice)
		case now == nil || now.Owner.UID == "":
		case now.Owner.UID != then.Owner.UID:
			return fmt.Errorf("it is the state of another cluster of this name, with the id %s and not %s: %s",
				then.Owner.UID, now.Owner.UID, advice)
		case then.Serial < now.Serial:
			return fmt.Errorf("its serial %d is older than the current %d, so what was recorded since would be "+
				"forgotten: %s", then.Serial, now.Serial, advice)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s was not pushed: %w", name, err)
	}
	return s.resultf("Pushed %s as serial %d. No object was changed: `slipway plan` shows what differs.\n",
		name, written)
}

// describeRestore lists the records that differ. now is nil for a damaged state.
func describeRestore(now, then *state.Snapshot) string {
	if now == nil {
		return fmt.Sprintf(
			"The state is damaged. Serial %d replaces it, and whatever was recorded since is forgotten.\n",
			then.Serial)
	}
	var text strings.Builder
	inNow, inThen := now.Lookup(), then.Lookup()
	for _, record := range now.Records {
		if old, ok := inThen(record.Key()); !ok {
			fmt.Fprintf(&text, "  - %s is forgotten, though its object may still exist\n", record.Address)
		} else if !reflect.DeepEqual(old, record) {
			fmt.Fprintf(&text, "  ~ %s is recorded as it was\n", record.Address)
		}
	}
	for _, record := range then.Records {
		if _, ok := inNow(record.Key()); !ok {
			fmt.Fprintf(&text, "  + %s is recorded again\n", record.Address)
		}
	}
	if text.Len() == 0 {
		return fmt.Sprintf("Serial %d has the same records as the current serial, %d.\n", then.Serial, now.Serial)
	}
	return fmt.Sprintf("From serial %d back to serial %d:\n%s", now.Serial, then.Serial, text.String())
}

// MigrateState moves local state to the bucket that the spec names. An empty dir is the default place.
func (s *Session) MigrateState(ctx context.Context, dir string) error {
	backend, err := s.locateBackend(ctx)
	if err != nil {
		return err
	}
	shared, ok := backend.(*state.Shared)
	if !ok {
		return errors.New(`the spec names no bucket to move state to: ` +
			`add state "gcs" { bucket = "NAME" }, then run this again`)
	}
	from := state.Folder(s.spec.State.Dir)
	if dir != "" {
		from = state.Folder(Path(s.Spec.Dir, dir))
	}
	moved, err := state.Migrate(ctx, from, shared, func(found *state.Snapshot) error {
		return s.checkOwnerIn(from.String(), found)
	})
	if err != nil {
		return err
	}
	return s.resultf("Moved the state to %s, as serial %d. A copy that Slipway no longer uses stays in %s.\n",
		shared, moved.Serial, from)
}

// ForceUnlock ends the lock on a shared state: the one with that id or, with force, any. It returns what it did.
func (s *Session) ForceUnlock(ctx context.Context, id string, force bool) (outcome string, err error) {
	const free = "The state is not locked."
	backend, err := s.locateBackend(ctx)
	if err != nil {
		return "", err
	}
	shared, isShared := backend.(*state.Shared)
	if isShared && (id != "" || force) {
		ended, err := shared.ForceUnlock(ctx, id)
		if ended == "" {
			return free, err
		}
		return "Unlocked. The lock was held by " + ended + ". That run can no longer write state.", err
	}
	holder, err := backend.Holder(ctx)
	switch {
	case err != nil:
		return "", err
	case holder == "" && isShared:
		return free, nil
	case holder == "":
		return free + " A local lock dies with its process, so it never needs forcing.", nil
	case isShared:
		return "", errors.New("the state is locked by " + holder + ": give the lock's id, or --force")
	}
	return "", errors.New("a local lock dies with its process and cannot be forced: wait for, or stop, " + holder)
}
