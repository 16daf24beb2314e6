package drift

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// attrs reads a YAML object without its braces. The text "secret:X" is a secret, "secret:" one that was read back from
// state, and "unknown" an Unknown. An empty text is nil.
func attrs(text string) schemas.Attrs {
	if text == "" {
		return nil
	}
	var parsed schemas.Attrs
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &parsed); err != nil {
		panic(err)
	}
	return schemas.MapLeaves(parsed, func(leaf schemas.Value) schemas.Value {
		switch hidden, isSecret := strings.CutPrefix(schemas.Text(leaf), "secret:"); {
		case isSecret && hidden == "":
			return schemas.Secret{}
		case isSecret:
			return schemas.NewSecret(schemas.String(hidden))
		case hidden == "unknown":
			return schemas.Unknown{}
		}
		return leaf
	}).(schemas.Attrs)
}

// object describes one object, whose name in the cloud is demo-web. Each side is in the form that attrs reads.
type object struct {
	kind                   *schemas.Kind
	recorded, live, wanted string
	// pending is the action of a step that failed.
	pending   schemas.Action
	changedBy map[string]string
}

func addressOf(kind *schemas.Kind) schemas.Address {
	return schemas.Address{Type: kind.Type, Name: "web"}
}

const webID = "projects/p/global/firewalls/demo-web"

func noEvidence() Evidence {
	return Evidence{Observed: planner.Observed{}, Live: &planner.Plan{}, Blind: &planner.Plan{}}
}

// evidence returns what a drift check would have read of the object.
func (o object) evidence() Evidence {
	recorded, live, wanted := attrs(o.recorded), attrs(o.live), attrs(o.wanted)
	change := func(before schemas.Attrs) []*planner.Change {
		c := &planner.Change{
			Address: addressOf(o.kind), Kind: o.kind, Block: "block.web", BeforeID: webID, Before: before,
			After: wanted, Action: schemas.Update, Unfinished: o.pending != "",
		}
		switch {
		case before == nil:
			c.Action, c.BeforeID, c.AfterID = schemas.Create, "", webID
		case wanted == nil:
			c.Action = schemas.Delete
		case schemas.Equal(before, wanted):
			c.Action = schemas.NoOp
		}
		return []*planner.Change{c}
	}
	e, record := noEvidence(), schemas.Record{Address: addressOf(o.kind), ID: webID, Attrs: recorded}
	e.Live.Changes, e.Blind.Changes = change(live), change(recorded)
	seen := schemas.Observation{Exists: live != nil, Ours: live != nil, Attrs: live, ChangedBy: o.changedBy}
	e.Observed[record.Object()] = seen
	if o.pending != "" {
		record.Pending = &schemas.Intent{Action: o.pending}
	} else if recorded != nil && !schemas.Equal(recorded, live) {
		e.Live.Drift = []planner.Drift{{
			Address: record.Address, Kind: o.kind, Block: "block.web", ID: webID, Recorded: recorded, Live: live,
			ChangedBy: o.changedBy,
		}}
	}
	if recorded != nil {
		e.Records = []schemas.Record{record}
	}
	return e
}

func edited(kind *schemas.Kind, recorded, live string) object {
	return object{kind: kind, recorded: recorded, live: live, wanted: recorded}
}

// summarize returns a line for each finding.
func summarize(r *Report) (lines []string) {
	for _, f := range r.Findings {
		line := fmt.Sprintf("%s %s %s", f.Severity, f.Kind, f.Name)
		if f.Detail != "" {
			line += ": " + f.Detail
		}
		for _, field := range f.Fields {
			line += fmt.Sprintf("; %s %v -> %v", field.Path, field.Before, field.After)
			if field.Manager != "" {
				line += " by " + field.Manager
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func examine(e Evidence, ignore ...string) *Report {
	r := &Report{Cluster: "demo"}
	r.Examine(e, ignore)
	return r
}

func wantFindings(t *testing.T, r *Report, code int, want ...string) {
	t.Helper()
	want = slices.DeleteFunc(want, func(line string) bool { return line == "" })
	if diff := cmp.Diff(strings.Join(want, "\n"), strings.Join(summarize(r), "\n")); diff != "" {
		t.Errorf("findings (-want +got):\n%s", diff)
	}
	if got := r.ExitCode(); got != code {
		t.Errorf("the exit code is %d, want %d", got, code)
	}
}

const (
	allowSSH = `allow: [{protocol: tcp, ports: ["22"]}], `
	office   = allowSSH + "source_ranges: [192.0.2.0/24]"
	world    = allowSSH + "source_ranges: [0.0.0.0/0]"
)

func TestEditsAreRatedAndShownByField(t *testing.T) {
	rule, machine, pod := kinds.FirewallKind, kinds.InstanceKind, kinds.ObjectKind
	const autoscaled = "autoscaled: true, min_size: 1, max_size: 9, "
	for name, test := range map[string]struct {
		object
		want string
	}{
		"deleted": {edited(rule, office, ""), "high deleted demo-web: it was deleted outside Slipway"},
		"opened": {
			edited(rule, office, world),
			"critical changed demo-web: it is open to the internet; source_ranges [192.0.2.0/24] -> [0.0.0.0/0]",
		},
		"an open rule disabled": {
			edited(rule, world, world+", disabled: true"), "high changed demo-web; disabled <nil> -> true",
		},
		"an open rule logs": {
			edited(rule, world, world+", logging: true"), "medium changed demo-web; logging <nil> -> true",
		},
		"a map, and a computed attribute": {
			edited(machine, "labels: {a: b, c: d}, uid: '1'", "labels: {a: e, c: d, f: g}, uid: '2'"),
			"medium changed demo-web; labels.a b -> e; labels.f <nil> -> g",
		},
		"a size that the autoscaler set": {
			edited(kinds.ManagedGroupKind, autoscaled+"size: 2, template: a", autoscaled+"size: 7, template: b"),
			"medium changed demo-web; template a -> b",
		},
		"named items": {
			edited(pod, "manifest: {c: [{name: a, v: 1}, {name: b}]}", "manifest: {c: [{name: a, v: 2}, {name: b}]}"),
			"medium changed demo-web; manifest.c.a.v 1 -> 2",
		},
		"named items in another order": {
			edited(pod, "manifest: {c: [{name: a}, {name: b}]}", "manifest: {c: [{name: b}, {name: a}]}"),
			"medium changed demo-web; manifest.c [map[name:a] map[name:b]] -> [map[name:b] map[name:a]]",
		},
		"a user's text that reads like a secret": {
			edited(pod, "manifest: {a: (sensitive value)}", "manifest: {a: b}"),
			"medium changed demo-web; manifest.a (sensitive value) -> b",
		},
		"a user's text that reads like an unknown value": {
			edited(pod, "manifest: {a: (known after apply)}", "manifest: {a: b}"),
			"medium changed demo-web; manifest.a (known after apply) -> b",
		},
	} {
		t.Run(name, func(t *testing.T) { wantFindings(t, examine(test.evidence()), 2, test.want) })
	}
}

func TestARetiredObjectMayBeGone(t *testing.T) {
	e := edited(kinds.FirewallKind, office, "").evidence()
	e.Records[0].Retired = true
	wantFindings(t, examine(e), 0)
}

func TestAFieldNamesItsManagers(t *testing.T) {
	managers := map[string]string{"spec.a": "helm", "spec.b.x": "kubectl", "spec.b.y": "helm", "spec.bb": "flux"}
	for path, want := range map[string]string{
		"spec.a": "helm", "spec.a.x": "helm", "spec.b": "helm, kubectl", "c": "",
	} {
		if got := managerOf(path, managers); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestUnappliedFailsOnlyOnRequest(t *testing.T) {
	const prefix = "low unapplied demo-web: "
	unchanged := func(edit func(*planner.Change)) Evidence {
		e := edited(kinds.FirewallKind, office, office).evidence()
		edit(e.Blind.Changes[0])
		return e
	}
	sides := func(recorded, wanted string) Evidence {
		return object{kind: kinds.FirewallKind, recorded: recorded, live: recorded, wanted: wanted}.evidence()
	}
	output := noEvidence()
	output.Blind.Outputs = []planner.OutputChange{
		{Name: "a", Action: schemas.NoOp}, {Name: "b", Action: schemas.Create},
	}
	for want, e := range map[string]Evidence{
		prefix + "it is in the spec and not yet in state":      sides("", office),
		prefix + "it is in state and no longer in the spec":    sides(office, ""),
		prefix + "the spec asks to update it; priority 1 -> 2": sides("priority: 1", "priority: 2"),
		prefix + "state has it as gce_firewall.old": unchanged(func(c *planner.Change) {
			c.MovedFrom = schemas.Address{Type: c.Kind.Type, Name: "old"}
		}),
		prefix + "the spec changes its prevent_destroy": unchanged(func(c *planner.Change) {
			c.Reprotected = true
		}),
		"low unapplied output.b: the spec asks to create it": output,
	} {
		r := examine(e)
		wantFindings(t, r, 0, want)
		r.FailOn = []Kind{Unapplied}
		wantFindings(t, r, 2, want)
	}
}

func TestAFailedStepHidesNoEditAndIsNoEditItself(t *testing.T) {
	const (
		unfinished = "low unapplied demo-web: an apply began to change it and did not finish: apply again"
		deleted    = "high deleted demo-web: it was deleted outside Slipway"
		small, big = "machine_type: small", "machine_type: big"
	)
	failed := func(action schemas.Action, recorded, live, wanted string) object {
		return object{kind: kinds.InstanceKind, recorded: recorded, live: live, wanted: wanted, pending: action}
	}
	for name, test := range map[string]struct {
		object
		want string
	}{
		"as recorded":         {failed(schemas.Update, small, small, big), ""},
		"as wanted":           {failed(schemas.Update, small, big, big), ""},
		"stopped on the way":  {failed(schemas.Update, small, small+", stopped: true", big), ""},
		"a label not written": {failed(schemas.Update, "labels: {a: b}", small, small+", labels: {a: b}"), ""},
		"the wish is unknown": {failed(schemas.Update, small, big, "machine_type: unknown"), ""},
		"never made":          {failed(schemas.Create, small, "", small), ""},
		"deleted as planned":  {failed(schemas.Delete, small, "", small), ""},
		"deleted by hand":     {failed(schemas.Update, small, "", big), deleted},
		"made, and then gone": {failed(schemas.Create, small+", uid: '1'", "", small), deleted},
		"edited": {
			failed(schemas.Update, small, small+", tags: [open]", big), "medium changed demo-web; tags <nil> -> [open]",
		},
		"the wish only reads like an unknown value": {
			failed(schemas.Update, small, big, "machine_type: (known after apply)"),
			"medium changed demo-web; machine_type small -> big",
		},
		"a rule opened": {
			object{kind: kinds.FirewallKind, recorded: office, live: world, wanted: office, pending: schemas.Update},
			"critical changed demo-web: it is open to the internet; source_ranges [192.0.2.0/24] -> [0.0.0.0/0]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantFindings(t, examine(test.evidence()), 2*min(len(test.want), 1), test.want, unfinished)
		})
	}
}

func TestASensitiveValueIsComparedWithTheSpec(t *testing.T) {
	secret := object{
		kind:     kinds.ObjectKind,
		recorded: "manifest: {a: 'secret:'}", live: "manifest: {a: 'secret:x'}", wanted: "manifest: {a: 'secret:x'}",
	}
	wantFindings(t, examine(secret.evidence()), 0)

	const field = "; manifest.a (sensitive value) -> (sensitive value)"
	secret.live = "manifest: {a: 'secret:y'}"
	wantFindings(t, examine(secret.evidence()), 0, "low unapplied demo-web: the spec has another sensitive value"+field)
	secret.changedBy = map[string]string{"manifest.a": "kubectl"}
	wantFindings(t, examine(secret.evidence()), 2, "medium changed demo-web"+field+" by kubectl")
}

func TestNotesAndProblemsBecomeFindings(t *testing.T) {
	address := addressOf(kinds.FirewallKind)
	for _, test := range []struct {
		topic   schemas.Topic
		problem string
		foreign bool
		code    int
		want    string
	}{
		{topic: schemas.Outdated, code: 2, want: "low outdated demo-web: note"},
		{topic: schemas.Expiring, code: 2, want: "medium expiring demo-web: note"},
		{topic: schemas.Skipped, want: "info skipped demo-web: note"},
		{topic: schemas.Unchecked, code: 1, want: "high unreadable demo-web: note"},
		{code: 2, want: "medium changed demo-web: note"},
		{foreign: true},
		{problem: planner.ErrUnreadable.Error() + ": 403", code: 1, want: "high unreadable demo-web: 403"},
		{problem: "it is fixed", want: "medium unapplied demo-web: it is fixed"},
		{problem: "it is not ours", foreign: true, code: 2, want: "medium unmanaged demo-web: it is not ours"},
	} {
		e := edited(kinds.FirewallKind, office, office).evidence()
		e.Observed[e.Records[0].Object()] = schemas.Observation{Exists: true, Ours: !test.foreign}
		if test.problem != "" {
			e.Live.Problems = []planner.Note{{Address: address, Text: test.problem}}
		} else {
			e.Live.Notes = []planner.Note{{Address: address, Text: "note", Topic: test.topic}}
		}
		wantFindings(t, examine(e), test.code, test.want)
	}
}

func TestAnUnreadableThingSetsTheExitCodeAndHidesNoFinding(t *testing.T) {
	e := edited(kinds.FirewallKind, office, world).evidence()
	e.Kubernetes.Err = errors.New("timeout")
	e.Surveys = []kinds.Survey{{Network: network, Errs: []error{errors.New("403")}}}
	unreadable := []string{"high unreadable Services: timeout", "high unreadable demo: 403"}
	const opened = "critical changed demo-web: it is open to the internet; source_ranges [192.0.2.0/24] -> [0.0.0.0/0]"
	wantFindings(t, examine(e), 1, append([]string{opened}, unreadable...)...)
	wantFindings(t, examine(e, "*"), 1, unreadable...)
}

func TestAnApplyOrAnErrorReplacesTheFindings(t *testing.T) {
	r := examine(edited(kinds.FirewallKind, office, "").evidence())
	r.Interrupt("an apply is in progress")
	wantFindings(t, r, 0, "info skipped demo: an apply is in progress, so nothing was compared")
	r.Fail(errors.New("no spec"))
	wantFindings(t, r, 1, "high unreadable demo: no spec")
}

func TestIgnorePatternsTakeObjectsAndFields(t *testing.T) {
	e := edited(kinds.FirewallKind, office+", priority: 1", office+", priority: 2, logging: true").evidence()
	const (
		both    = "high changed demo-web; priority 1 -> 2; logging <nil> -> true"
		logging = "medium changed demo-web; logging <nil> -> true"
	)
	for patterns, want := range map[string]string{
		"demo-web": "", "block.web": "", "gce_firewall.web": "", "demo-*": "", "*-web": "", "d*o-*b": "", "*:*": "",
		"demo": both, "web": both, "demo-we?": both, "d*x*b": both, "demo-web*b": both, "other:priority": both,
		"demo-web:prio": both, "block.web:priority": logging, "gce_firewall.*:prio*": logging,
		"demo-web:priority *:log*": "",
	} {
		t.Run(patterns, func(t *testing.T) {
			r, left := examine(e, strings.Fields(patterns)...), min(len(want), 1)
			if wantFindings(t, r, 2*left, want); r.Ignored != 1-left {
				t.Errorf("%d were ignored", r.Ignored)
			}
		})
	}
	for _, pattern := range []string{"ClusterRole/system:web", "ClusterRole/system:web:manifest.rules"} {
		role := Finding{Name: "ClusterRole/system:web", Fields: []Field{{Path: "manifest.rules.a"}}}
		if (ignoreList{pattern}).trim(&role) {
			t.Errorf("%s leaves %v", pattern, role)
		}
	}
}

func TestNewReaders(t *testing.T) {
	const (
		bucket, project = "gs://states", "projects/p"
		ann, intern     = "user:ann@example.com", "user:intern@example.com"
		isNew           = ": it has new readers since the last apply; readers.intern@example.com <nil> -> viewer"
	)
	reads := func(place string, grants ...string) kinds.Readers { return kinds.Readers{Place: place, Grants: grants} }
	for name, test := range map[string]struct {
		readers kinds.Readers
		code    int
		want    string
	}{
		"named by the spec":  {reads(webID, "user:Ann@example.com "+kinds.SecretReaderRole), 0, ""},
		"known to the apply": {reads(bucket, ann+" viewer"), 0, ""},
		"granted a bucket":   {reads(bucket, "backups writer"), 0, ""},
		"granted a project":  {reads(project, "nodes logger"), 0, ""},
		"new in a bucket":    {reads(bucket, ann+" viewer", intern+" viewer"), 2, "high changed " + bucket + isNew},
		"new in the project": {reads(project, intern+" viewer"), 2, "high changed " + project + isNew},
		"another role on a key": {
			reads(webID, ann+" admin"), 2,
			"high changed demo-web: it has readers that the spec does not name; readers.ann@example.com <nil> -> admin",
		},
		"never recorded": {
			reads("gs://new", intern+" viewer"), 0,
			"info skipped gs://new: not checked: no apply has noted who reads it",
		},
		"denied": {
			kinds.Readers{Place: bucket, Denied: true}, 0,
			"info skipped gs://states: not checked: this identity may not see who reads it",
		},
		"failed": {kinds.Readers{Place: bucket, Err: errors.New("503")}, 1, "high unreadable gs://states: 503"},
	} {
		t.Run(name, func(t *testing.T) {
			e := edited(kinds.SecretKind, "readers: ['"+ann+"']", "readers: ['"+ann+"']").evidence()
			e.Live.Changes = append(e.Live.Changes,
				&planner.Change{
					Kind: kinds.BucketGrantKind, After: attrs("bucket: states, member: backups, role: writer"),
				},
				&planner.Change{Kind: kinds.GrantKind, After: attrs("'on': projects/p, member: nodes, role: logger")})
			e.FormerReaders = map[string][]string{bucket: {ann + " viewer"}, project: {}}
			e.Readers = []kinds.Readers{test.readers}
			wantFindings(t, examine(e), test.code, test.want)
			if test.code == 2 {
				wantFindings(t, examine(e, "*:readers.*@example.com"), 0)
			}
		})
	}
}

func record(kind *schemas.Kind, id, attributes string) schemas.Record {
	return schemas.Record{
		Address: schemas.Address{Type: kind.Type, Name: path.Base(id)}, ID: id, Attrs: attrs(attributes),
	}
}

func TestStateSaysWhatToLookAt(t *testing.T) {
	records := []schemas.Record{
		record(kinds.NetworkKind, network, ""),
		record(kinds.SubnetworkKind, "nodes", "network: "+network),
		record(kinds.FirewallKind, "shared", "network: projects/host/global/networks/vpc"),
		record(kinds.FirewallKind, "unfinished", ""),
		record(kinds.ManagedGroupKind, "workers", ""),
		record(kinds.SecretKind, "ca", ""),
		record(kinds.BackupsKind, "backups", "bucket: etcd"),
	}
	got := map[string]string{
		"[projects/host/global/networks/vpc " + network + "] [workers]": fmt.Sprint(Scope(records)),
		"[ca] [gs://etcd gs://states projects/p]":                       fmt.Sprint(Guarded(records, "p", "states")),
		"[] []": fmt.Sprint(Guarded(records[:1], "p", "")),
	}
	for _, want := range slices.Sorted(maps.Keys(got)) {
		if got[want] != want {
			t.Errorf("got %s, want %s", got[want], want)
		}
	}
}
