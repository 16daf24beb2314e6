package engine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
	"github.com/slipway-dev/slipway/state"
)

// look reads state, and connects as a reader may.
func (s *Session) look(ctx context.Context) (*state.Snapshot, *connection, error) {
	snapshot, err := s.State(ctx)
	if err != nil {
		return nil, nil, err
	}
	conn, err := s.connectToRead(snapshot)
	return snapshot, conn, err
}

// Status says how the cluster is, and what is wrong with it. With an error, it returns what it could read.
func (s *Session) Status(ctx context.Context) (*kinds.ClusterStatus, error) {
	snapshot, conn, err := s.look(ctx)
	switch {
	case err != nil:
		return nil, err
	case s.spec.Cluster.Kubeconfig != "":
		return nil, s.errNotOwn()
	case len(snapshot.Facts.Failures) == 0 && !slices.ContainsFunc(snapshot.Records,
		func(r schemas.Record) bool { return r.Block == cluster.ControlPlaneBlock }):
		return nil, errNoControlPlane
	}
	record, _ := snapshot.Lookup()(controlPlaneKey)
	cp, err := schemas.Decode[kinds.ControlPlane](record.Attrs)
	if err != nil {
		return nil, err
	}
	status, err := conn.Nodes.Status(ctx, cp, snapshot.Records)
	status.Problems = slices.Concat([]kinds.Problem{}, s.unfinished(ctx, snapshot), status.Problems)
	if err != nil && len(status.Problems) == 0 {
		status.Problems = []kinds.Problem{{What: "not all could be read", Why: err.Error(), Next: "slipway plan"}}
	}
	return &status, err
}

// unfinished describes a run that is under way, or that failed or was killed.
func (s *Session) unfinished(ctx context.Context, snapshot *state.Snapshot) (problems []kinds.Problem) {
	if holder, _ := s.lockHolder(ctx); holder != "" { // one that cannot be read hides nothing of the cluster
		return []kinds.Problem{{What: "a run is changing the cluster", Why: "state is locked by " + holder,
			Next: "wait for it; if it has died, slipway force-unlock"}}
	}
	if err := unfinishedRestore(snapshot); err != nil {
		return []kinds.Problem{{What: "a restore is unfinished", Why: err.Error(), Next: "slipway restore"}}
	}
	for _, failure := range snapshot.Facts.Failures {
		problems = append(problems, kinds.Problem{
			What: "the last apply failed", Why: failure, Next: "remove that cause, and run the same command again",
		})
	}
	var pending []string
	for _, record := range snapshot.Records {
		if record.Pending != nil {
			pending = append(pending, record.Address.String())
		}
	}
	if problems == nil && pending != nil {
		return []kinds.Problem{{What: "the last apply was cut off", Why: "it did not finish " + schemas.Some(pending),
			Next: "run the same command again, such as slipway apply"}}
	}
	return problems
}

// locate finds a machine by its instance's name.
func locate(ctx context.Context, snapshot *state.Snapshot, conn *connection, name string) (kinds.Located, error) {
	all, err := conn.Nodes.Instances(ctx, snapshot.Records)
	var names []string
	for _, machine := range all {
		if names = append(names, path.Base(machine.ID)); path.Base(machine.ID) == name {
			return machine, nil
		}
	}
	if err == nil && names == nil {
		err = errors.New("state has no machines: apply first")
	} else if err == nil {
		err = fmt.Errorf("the cluster has no machine %q: it has %s, and `slipway status` lists them", name,
			schemas.Some(names))
	}
	return kinds.Located{}, err
}

// Log returns the last lines of a unit's log on a machine. It takes no lock, and needs no API.
func (s *Session) Log(ctx context.Context, machine, unit string, lines int) (string, error) {
	units := slices.Concat(node.Services, node.Pods)
	if slices.Contains(units, "kube-"+unit) {
		unit = "kube-" + unit
	}
	if !slices.Contains(units, unit) {
		return "", fmt.Errorf("--unit is one of %s, not %q", strings.Join(units, ", "), unit)
	} else if lines < 1 {
		return "", fmt.Errorf("--lines must be 1 or more, not %d", lines)
	}
	snapshot, conn, err := s.look(ctx)
	if err != nil {
		return "", err
	}
	found, err := locate(ctx, snapshot, conn, machine)
	if err != nil {
		return "", err
	}
	text, instead, err := conn.Nodes.MachineLog(ctx, found.ID, unit, lines)
	if instead != "" {
		s.noticef("This is the serial console of %s, since %s.", machine, instead)
	}
	return text, err
}

// Renewal returns the options of an apply that replaces just these: machines by name, and pools by block.
func (s *Session) Renewal(ctx context.Context, names []string) (o cluster.Options, _ error) {
	snapshot, conn, err := s.look(ctx)
	if err != nil {
		return o, err
	}
	for _, name := range names {
		target := name
		if _, block := schemas.SplitModule(name); !strings.HasPrefix(block, "node_pool.") {
			found, err := locate(ctx, snapshot, conn, name)
			switch record, pool := found.Record, renewing(snapshot.Records, name); {
			case err != nil && pool != "":
				o.Targets = append(o.Targets, pool)
				continue
			case err != nil:
				return o, fmt.Errorf("%w; a whole pool is written node_pool.NAME", err)
			case record.Address.Type == kinds.ManagedGroupKind.Type:
				target = blockOf(record)
			case record.Block == cluster.ControlPlaneBlock:
				name, target = record.Address.String(), record.Block
			default:
				return o, fmt.Errorf("%s is no node, and would lose its disk: if you mean that, "+
					"run `slipway apply --replace '%s'`", name, record.Address)
			}
		}
		o.Replace, o.Targets = append(o.Replace, name), append(o.Targets, target)
	}
	return o, nil
}

// renewing returns the block of a machine's pool, if a run that did not finish may have replaced that machine already.
func renewing(records []schemas.Record, machine string) string {
	for _, record := range records {
		if record.Address.Type == kinds.NodePoolKind.Type && record.Pending != nil &&
			record.Attrs.Text("name") == kinds.PoolOf(machine) {
			return blockOf(record)
		}
	}
	return ""
}

func blockOf(record schemas.Record) string {
	if record.BlockKey == "" {
		return record.Block
	}
	return fmt.Sprintf("%s[%q]", record.Block, record.BlockKey)
}
