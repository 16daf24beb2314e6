package engine

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
	"github.com/slipway-dev/slipway/state"
)

const (
	bundledLines = 2000
	// bundledWorkers is how many machines of a pool have their logs in a bundle.
	bundledWorkers = 3
	uncheckedNote  = "the bundle has no events, and only the logs of the boot and of etcd, " +
		"since the others could not be checked against the secrets"
)

// agentLine leaves out what systemd puts before a line on the console.
var agentLine = regexp.MustCompile(node.LogPrefix + `.*\n`)

// bundle gathers the texts of a bug report, by file name. What cannot be read has its error in the text's place.
type bundle struct {
	mu    sync.Mutex
	texts map[string]string
	// unchecked says that the values to take out are not all known.
	unchecked bool
}

func (b *bundle) add(name, text string, err error) {
	if err != nil {
		text += "\nError: " + err.Error() + "\n"
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.texts[name] = text
}

// Bundle returns the files of a bug report, with no secret in them. out is where the caller will write it.
func (s *Session) Bundle(ctx context.Context, out, build string) (map[string]string, error) {
	b := &bundle{texts: map[string]string{}}
	var text strings.Builder
	planned, err := s.Plan(ctx, PlanOptions{})
	if err == nil {
		err = planned.Review.Text(&text, report.Style{})
	}
	b.add("plan.txt", text.String(), err)
	if err := s.CheckOut(out); err != nil {
		return nil, err
	}
	text.Reset()
	err = report.DriftText(&text, s.Drift(ctx, DriftOptions{}), report.Style{})
	b.add("drift.txt", text.String(), err)

	text.Reset()
	status, statusErr := s.Status(ctx)
	if status != nil {
		_ = report.Status(&text, *status) // a Builder takes every write
	}
	b.add("status.txt", text.String(), statusErr)

	secrets, err := s.addCluster(ctx, b, status, build)
	if err != nil {
		b.add("versions.txt", build+"\n", err)
		s.noticef("Note: the bundle has no events and no logs: %s", err.Error())
		if s.load(ctx) == nil {
			secrets = schemas.Texts(schemas.Reveal(s.spec.Sensitive))
		}
	}
	redact := report.Redactor(secrets)
	for name, text := range b.texts {
		b.texts[name] = redact(text)
	}
	return b.texts, ctx.Err()
}

// addCluster adds the versions, the events and the logs, and returns the secrets that they may quote.
func (s *Session) addCluster(
	ctx context.Context, b *bundle, status *kinds.ClusterStatus, build string,
) ([]string, error) {
	snapshot, conn, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	cp, _ := conn.access.ControlPlane() // without one, the versions are empty
	b.add("versions.txt", fmt.Sprintf("%s\nagent %s\nstate format %d\nKubernetes %s\netcd %s\nwritten %s\n", build,
		node.Version, snapshot.Format, cp.Version, cp.EtcdTag, time.Now().UTC().Format(time.RFC3339)), nil)

	// An event or a log may quote any Secret. Without the Secrets' values, only what never sees one can go in.
	declared, specErr := s.declaredSecrets(ctx, snapshot, conn)
	live, err := conn.Objects.SecretValues(ctx)
	if err = cmp.Or(specErr, err); err == nil {
		events, err := conn.Objects.Events(ctx)
		b.add("events.txt", events, err)
	} else {
		b.unchecked = true
		b.add("events.txt", "", fmt.Errorf("%s: %w", uncheckedNote, err))
		s.noticef("Note: %s.", uncheckedNote)
	}
	b.addLogs(ctx, conn.Nodes, snapshot.Records, status)
	return append(declared, live...), nil
}

// declaredSecrets returns the spec's sensitive values, and those that its resources and outputs make of them.
func (s *Session) declaredSecrets(
	ctx context.Context, snapshot *state.Snapshot, conn *connection,
) (values []string, _ error) {
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	desired, err := s.desired(ctx, snapshot, conn)
	if err != nil {
		return schemas.Texts(schemas.Reveal(s.spec.Sensitive)), err
	}
	all := schemas.List{s.spec.Sensitive}
	for _, resource := range desired.Resources {
		all = append(all, resource.Attrs)
	}
	for _, output := range desired.Outputs {
		all = append(all, output.Value)
	}
	schemas.AnyLeaf(all, func(leaf schemas.Value) bool {
		if schemas.Is[schemas.Secret](leaf) {
			schemas.AnyLeaf(schemas.Reveal(leaf), func(inner schemas.Value) bool {
				values = append(values, schemas.Text(inner))
				if decoded, err := base64.StdEncoding.DecodeString(schemas.Text(inner)); err == nil {
					values = append(values, string(decoded)) // it may be a Secret's data
				}
				return false
			})
		}
		return false
	})
	return values, nil
}

// addLogs takes every control-plane machine, and a few of each pool, those in trouble first.
func (b *bundle) addLogs(ctx context.Context, nodes Nodes, records []schemas.Record, status *kinds.ClusterStatus) {
	machines, err := nodes.Instances(ctx, records)
	if err != nil {
		b.add("logs/error.txt", "", err)
	}
	well := map[string]int{}
	if status != nil {
		for _, m := range status.Machines {
			if m.Node == "Ready" || m.Node == "unknown" && m.Boot == string(node.Ready) {
				well[m.Name] = 1
			}
		}
	}
	slices.SortStableFunc(machines,
		func(x, y kinds.Located) int { return well[path.Base(x.ID)] - well[path.Base(y.ID)] })
	var reads sync.WaitGroup
	taken := map[string]int{}
	for _, m := range machines {
		units := node.Services
		if taken[m.Record.Block]++; m.Record.Block == cluster.ControlPlaneBlock {
			units = slices.Concat(units, node.Pods)
		} else if m.Record.Address.Type != kinds.ManagedGroupKind.Type || taken[m.Record.Block] > bundledWorkers {
			continue
		}
		reads.Go(func() {
			folder := "logs/" + path.Base(m.ID) + "/"
			for _, unit := range units { // a machine holds one request at a time
				if b.unchecked && unit != node.BootUnit && unit != "etcd" {
					continue
				}
				text, instead, err := nodes.MachineLog(ctx, m.ID, unit, bundledLines)
				if instead != "" && b.unchecked {
					text = strings.Join(agentLine.FindAllString(text, -1), "")
				}
				if instead != "" || err != nil {
					b.add(folder+"serial.log", strings.TrimPrefix(instead+"\n", "\n")+text, err)
					return
				}
				b.add(folder+unit+".log", text, nil)
			}
		})
	}
	reads.Wait()
}
