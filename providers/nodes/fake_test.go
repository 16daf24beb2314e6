package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/kubernetes/fake"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

// How long things take in the fake cluster, by synctest's clock.
const (
	stopTime    = 5 * time.Second
	bootTime    = 20 * time.Second
	bootTimeout = 3 * time.Minute
)

const ownBucket = "own"

var errInjected = errors.New("injected")

// cluster is an in-memory cloud, etcd, set of agents and API, with a Provider that uses them.
type cluster struct {
	*testing.T
	*Provider
	*monitor
	api *fake.Clientset

	mu        sync.Mutex
	recorded  *kinds.ControlPlane
	instances map[string]*instance // by name
	// etcd names the members, which all vote.
	etcd  []string
	blobs []schemas.Blob
	// template is what the managed groups make machines from.
	template string
	// onCreate edits each machine that a managed group makes.
	onCreate func(*instance)
	// faults makes the calls of a name fail. Each must be met at least once.
	faults    map[string]error
	faultsMet map[string]bool
	// after runs after each call of a name.
	after map[string]func()
	// log has the changes and the ends of boots, in order.
	log []string
	// The extremes of a pool, sampled whenever a machine is added or deleted.
	mostMachines, fewestServing int
}

type instance struct {
	id      string
	started time.Time
	stopped bool
	// report is its boot report, which outlives a boot.
	report             string
	reported, lastStop time.Time
	// log is what a failure reports of its log, and serial what the serial log holds.
	log    []string
	serial string
	// script says that the startup script booted it. attributes, if set, are all that it reports.
	script     bool
	attributes map[string]string
	// bootsTo is the report that its next boot ends with. Empty means node.Ready.
	bootsTo string

	// These are for a control-plane machine.
	etcdUp, apiUp, silent bool
	// refuses has the agent's reason for refusing a verb.
	refuses map[string]string
	// answering is set while it holds a request.
	answering  bool
	holdToken  string
	balancedAt time.Time

	// These are for a worker.
	group, template string
	action          string
	deleting        bool
	createErr       error
	// onRegister runs once its Node exists.
	onRegister func(name string)
}

func (i *instance) name() string { return path.Base(i.id) }

// run is t.Run with an empty cluster and a fake clock.
func run(t *testing.T, name string, test func(c *cluster)) {
	t.Run(name, func(t *testing.T) { simulate(t, test) })
}

func simulate(t *testing.T, test func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{
			T: t, monitor: newMonitor(), api: newAPI(), recorded: &kinds.ControlPlane{},
			instances: map[string]*instance{}, fewestServing: 1 << 30,
			faults: map[string]error{}, faultsMet: map[string]bool{}, after: map[string]func(){},
		}
		c.Provider = &Provider{
			cloud: fakeCloud{c}, agent: fakeAgent{c}, bootTimeout: bootTimeout,
			bucket: func(kinds.Backups) bucket { return fakeBucket{c} },
			connect: func(_ context.Context, cp kinds.ControlPlane) (api, error) {
				return api{c.api, "https://api", c.readyz, cp.PodRouting == kinds.PodRoutes}, nil
			},
			current: func() (kinds.ControlPlane, error) {
				if c.recorded == nil {
					return kinds.ControlPlane{}, errors.New("no cluster")
				}
				return *c.recorded, nil
			},
		}
		c.injectAPIFaults()
		test(c)
		for name := range c.faults {
			if !c.faultsMet[name] {
				t.Errorf("no call met the fault %q", name)
			}
		}
	})
}

// locked runs f with the cluster's state to itself.
func (c *cluster) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *cluster) later(delay time.Duration, f func()) { time.AfterFunc(delay, func() { c.locked(f) }) }

func (c *cluster) fault(name string) (err error) {
	c.locked(func() { err, c.faultsMet[name] = c.faults[name], c.faults[name] != nil || c.faultsMet[name] })
	return err
}

// change runs a call that changes something, which an interrupt must not be able to cut short.
func (c *cluster) change(ctx context.Context, name string, do func()) error {
	if ctx.Value(insideWait{}) != nil {
		c.Errorf("%s was called inside Monitor.Wait", name)
	}
	if err := c.fault(name); err != nil {
		return err
	}
	c.locked(do)
	if after := c.after[name]; after != nil {
		after()
	}
	return nil
}

func (c *cluster) logf(format string, args ...any) {
	c.log = append(c.log, fmt.Sprintf(format, args...))
}

// boot starts a machine, which keeps its old report until the boot ends.
func (c *cluster) boot(i *instance) {
	i.stopped, i.started, i.etcdUp, i.apiUp = false, time.Now(), false, false
	c.later(bootTime, func() {
		switch i.reported = time.Now(); {
		case i.deleting:
			return
		case i.holdToken != "":
			i.report = "restoring " + i.holdToken
		case i.bootsTo != "":
			i.report = i.bootsTo
		default:
			i.report, i.etcdUp, i.apiUp, i.silent = "ready", true, true, false
			i.balancedAt = time.Now().Add(10 * time.Second)
			c.register(i)
		}
		if i.group == "" {
			c.logf("%s is %s", i.name(), strings.Fields(i.report)[0])
		}
	})
}

func (c *cluster) hasQuorum() bool {
	up := 0
	for _, name := range c.etcd {
		if i := c.instances[name]; i != nil && i.etcdUp && !i.stopped {
			up++
		}
	}
	return 2*up > len(c.etcd)
}

func (c *cluster) readyz(context.Context) (err error) {
	c.locked(func() {
		if !c.hasQuorum() {
			err = errors.New("etcd has no quorum")
		}
	})
	return cmp.Or(c.fault("readyz"), err)
}

type fakeCloud struct{ *cluster }

func (c fakeCloud) Machine(_ context.Context, id string) (m gce.Machine, err error) {
	if err := c.fault("read"); err != nil {
		return m, err
	}
	c.locked(func() {
		i := c.instances[path.Base(id)]
		if i == nil || i.id != id || i.createErr != nil {
			return
		}
		config := node.Config{Role: node.ControlPlane, Bucket: ownBucket}
		if i.script {
			config.Bucket = ""
		}
		m = gce.Machine{
			Exists: true, Running: !i.stopped, UID: i.name(), Started: i.started, Stopped: i.lastStop,
			Metadata: map[string]string{node.EnvKey: config.Env().String(), "enable-guest-attributes": "TRUE"},
		}
	})
	return m, nil
}

func (c fakeCloud) ReadObject(_ context.Context, _, name string, _ int64) (data []byte, err error) {
	if err := c.fault("report"); err != nil {
		return nil, err
	}
	c.locked(func() {
		i := c.instances[path.Base(name)]
		if i == nil || i.report == "" {
			err = schemas.ErrNoBlob
			return
		}
		stage, detail, _ := strings.Cut(i.report, " ")
		report := node.Report{Stage: node.Stage(stage), Detail: detail, Written: i.reported, Log: i.log}
		if i.log != nil {
			report.FailedIn = node.Installing
		}
		for _, name := range c.etcd {
			if i.etcdUp && i.group == "" {
				report.Etcd, report.RanEtcd = append(report.Etcd, node.Member{Name: name}), true
			}
		}
		data, err = json.Marshal(report)
	})
	return data, err
}

func (c fakeCloud) GuestAttributes(_ context.Context, id, _ string) (attributes map[string]string, err error) {
	c.locked(func() {
		i := c.instances[path.Base(id)]
		if attributes = maps.Clone(i.attributes); attributes == nil {
			attributes = map[string]string{"boot": i.report, "etcd": strings.Join(c.etcd, "=voter ") + "=voter"}
		}
	})
	return attributes, nil
}

func (c fakeCloud) StartedBefore(_ context.Context, ids []string, limit time.Time) (old []string, err error) {
	c.locked(func() {
		for _, id := range ids {
			if c.instances[path.Base(id)].started.Before(limit) {
				old = append(old, id)
			}
		}
	})
	return old, nil
}

func (c fakeCloud) SerialTail(_ context.Context, id string, _ int) (text string, err error) {
	c.locked(func() { text = cmp.Or(c.instances[path.Base(id)].serial, "last words of "+path.Base(id)) })
	return text, c.fault("serial")
}

func (c fakeCloud) SecretVersionMade(_ context.Context, version string) (time.Time, error) {
	return secretVersions[version], c.fault("secret")
}

// Apply deletes a group, or restarts, moves or deletes a control-plane machine.
func (c fakeCloud) Apply(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	name := path.Base(step.ID)
	switch {
	case step.Address.Type == kinds.ManagedGroupKind.Type:
		return nil, c.change(ctx, "delete group", func() {
			c.logf("delete group with %d machines", len(c.workerNames()))
		})
	case step.Action == schemas.Delete:
		return nil, c.change(ctx, "stop", func() {
			c.logf("delete %s", name)
			delete(c.instances, name)
		})
	}
	return step.After, c.Reboot(ctx, step.ID)
}

func (c fakeCloud) Reboot(ctx context.Context, id string) error {
	var i *instance
	if err := c.change(ctx, "stop", func() {
		i = c.instances[path.Base(id)]
		i.stopped, i.lastStop, i.script = true, time.Now(), false
		c.logf("stop %s", i.name())
	}); err != nil {
		return err
	}
	time.Sleep(stopTime)
	c.locked(func() { c.boot(i) })
	return nil
}

func (c fakeCloud) Reset(ctx context.Context, id string) error {
	return c.change(ctx, "reset", func() {
		c.logf("reset %s", path.Base(id))
		c.boot(c.instances[path.Base(id)])
	})
}

func (c fakeCloud) JoinBalancers(_ context.Context, id, _ string) (balancer string, err error) {
	c.locked(func() {
		if time.Now().Before(c.instances[path.Base(id)].balancedAt) {
			balancer = "api"
		}
	})
	return balancer, nil
}

func (c fakeCloud) ManagedGroup(_ context.Context, groupID string) (group gce.Group, err error) {
	c.locked(func() {
		for _, name := range slices.Sorted(maps.Keys(c.instances)) {
			if i := c.instances[name]; i.group == groupID {
				listed := gce.GroupInstance{
					ID: i.id, Name: name, Template: i.template, Running: !i.stopped, Err: i.createErr,
					Action: i.action,
				}
				if i.deleting {
					listed.Action = "DELETING"
				}
				group.Instances = append(group.Instances, listed)
			}
		}
	})
	return group, c.fault("list")
}

func (c fakeCloud) CreateInstances(ctx context.Context, groupID string, names []string) error {
	return c.change(ctx, "create", func() {
		c.logf("create %d", len(names))
		for _, name := range names {
			i := &instance{id: instanceID(zoneOf(groupID), name), group: groupID, template: c.template}
			if c.instances[name] = i; c.onCreate != nil {
				c.onCreate(i)
			}
			c.boot(i)
		}
		c.samplePool()
	})
}

func (c fakeCloud) DeleteInstances(ctx context.Context, _ string, ids []string) error {
	return c.change(ctx, "delete", func() {
		c.logf("delete %d", len(ids))
		for _, name := range namesOf(ids) {
			if n := c.node(name); n != nil && (!n.Spec.Unschedulable || c.hasAppPod(name)) {
				c.Errorf("%s is deleted without a drain", name)
			}
			if c.instances[name].deleting = true; c.instances[name].createErr != nil {
				delete(c.instances, name)
			}
			c.later(stopTime, func() { delete(c.instances, name) })
		}
		c.samplePool()
	})
}

func (c *cluster) samplePool() {
	names, serving := c.workerNames(), 0
	for _, name := range names {
		if n := c.node(name); n != nil && (kubeNode{Node: *n}).problem() == "" && !n.Spec.Unschedulable {
			serving++
		}
	}
	c.mostMachines, c.fewestServing = max(c.mostMachines, len(names)), min(c.fewestServing, serving)
}

func (c *cluster) workerNames() []string {
	names := slices.Sorted(maps.Keys(c.instances))
	return slices.DeleteFunc(names, func(name string) bool { return c.instances[name].group == "" })
}

type fakeBucket struct{ *cluster }

func (c fakeBucket) List(_ context.Context, prefix string) (blobs []schemas.Blob, now time.Time, err error) {
	if err := c.fault("list bucket"); err != nil {
		return nil, now, err
	}
	c.locked(func() {
		for _, blob := range c.blobs {
			if strings.HasPrefix(blob.Name, prefix) {
				blobs = append(blobs, blob)
			}
		}
	})
	return blobs, time.Now(), nil
}

func (c fakeBucket) Delete(ctx context.Context, name string, generation int64) error {
	return c.change(ctx, "delete object", func() {
		c.blobs = slices.DeleteFunc(c.blobs, func(b schemas.Blob) bool {
			return b.Name == name && b.Generation == generation
		})
	})
}

type fakeAgent struct{ *cluster }

func (c fakeAgent) withdraw(context.Context, string) error { return c.fault("withdraw") }

func (c fakeAgent) ask(
	ctx context.Context, monitor schemas.Monitor, limit time.Duration, id string, op node.Op, args ...string,
) (result string, err error) {
	var i *instance
	c.locked(func() {
		if i = c.instances[path.Base(id)]; i.answering {
			c.Errorf("%s got %q while it held another request", i.name(), op)
		}
		i.answering = true
	})
	defer c.locked(func() { i.answering = false })
	answerAt := time.Now().Add(time.Second)
	err = poll(ctx, monitor, limit, func() (status string, err error) {
		c.locked(func() {
			if i.silent || i.stopped || time.Now().Before(answerAt) {
				status = "waiting for " + i.name()
			} else {
				result, err = c.answer(i, op, args)
			}
		})
		return status, err
	})
	return result, err
}

func (c fakeAgent) answer(i *instance, op node.Op, args []string) (result string, err error) {
	verb := string(op)
	r := strings.TrimSpace(verb + " " + strings.Join(args, " "))
	needsQuorum := slices.Contains([]string{"check", "quorum", "snapshot", "keep-members"}, verb)
	switch {
	case i.refuses[r] != "":
		return "", refusal{i.name(), op, i.refuses[r]}
	case i.refuses[verb] != "" && r != "snapshot "+ownBucket:
		return "", refusal{i.name(), op, i.refuses[verb]}
	case needsQuorum && (!i.etcdUp || !c.hasQuorum()):
		return "", refusal{i.name(), op, "no quorum"}
	case verb == "check" && !i.apiUp:
		return "", refusal{i.name(), op, "the API server is not ready"}
	}
	switch verb {
	case "check", "quorum":
		return "", nil
	case "found":
		c.etcd = nil
		for _, name := range slices.Sorted(maps.Keys(c.instances)) {
			c.etcd = append(c.etcd, name)
			c.later(0, func() { c.boot(c.instances[name]) })
		}
	case "keep-members":
		c.etcd = slices.DeleteFunc(c.etcd, func(name string) bool { return !slices.Contains(args, name) })
	case "snapshot":
		if !i.script {
			result = c.addSnapshot(0).Name
		}
	case "fetch":
		if args[0] == loadedTicket {
			result = "loaded"
		}
	case "hold":
		i.holdToken, r = args[0], "hold"
	}
	c.logf("%s: %s", i.name(), r)
	return result, nil
}

// monitor behaves like the one that a real apply gives each step.
type monitor struct {
	stop      context.Context
	interrupt context.CancelFunc

	mu                 sync.Mutex
	progress, warnings []string
}

type insideWait struct{}

func newMonitor() *monitor {
	m := &monitor{}
	m.stop, m.interrupt = context.WithCancel(context.Background())
	return m
}

func (m *monitor) Progress(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress = append(m.progress, text)
}

func (m *monitor) Warn(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.warnings = append(m.warnings, text)
}

func (m *monitor) Wait(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, insideWait{}, true))
	defer cancel()
	defer context.AfterFunc(m.stop, cancel)()
	if err := wait(ctx); m.stop.Err() == nil {
		return err
	}
	return context.Canceled
}

func instanceID(zone, name string) string { return "projects/p/zones/" + zone + "/instances/" + name }

func controlPlaneIDs(n int) (ids []string) {
	for i := range n {
		ids = append(ids, instanceID("a", fmt.Sprint("cp-", i)))
	}
	return ids
}

// addControlPlane adds and records healthy machines cp-0, cp-1 and so on.
func (c *cluster) addControlPlane(n int) {
	c.recorded.Machines = controlPlaneIDs(n)
	for _, id := range c.recorded.Machines {
		i := &instance{id: id, report: "ready", etcdUp: true, apiUp: true, started: time.Now()}
		c.instances[i.name()], c.etcd = i, append(c.etcd, i.name())
		c.register(i)
	}
}

// step returns a step whose action follows from which of before and after are nil.
func (c *cluster) step(before, after schemas.Config) schemas.Step {
	step := schemas.Step{Action: schemas.Update, Run: &schemas.Run{}, Monitor: c.monitor}
	if before == nil {
		step.Action = schemas.Create
	} else {
		step.Before, step.Address.Type = schemas.Encode(before), kinds.Of(before).Type
	}
	if after == nil {
		step.Action = schemas.Delete
	} else {
		step.After, step.Address.Type = schemas.Encode(after), kinds.Of(after).Type
	}
	return step
}

func (c *cluster) apply(step schemas.Step) error {
	_, err := c.Apply(c.Context(), step)
	return err
}

func queryFor(recorded schemas.Config) schemas.Query {
	object := schemas.Object{Type: kinds.Of(recorded).Type, ID: recorded.ID("p")}
	return schemas.Query{Object: object, Attrs: schemas.Encode(recorded), Recorded: true}
}

func (c *cluster) observe(query schemas.Query) schemas.Observation {
	return c.Observe(c.Context(), []schemas.Query{query})[0]
}

// wantErr checks that an error contains a text, or is nil if the text is empty.
func wantErr(t testing.TB, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want %q", err, text)
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// wantLog compares the log, with ", " between its entries.
func (c *cluster) wantLog(want string) {
	c.Helper()
	c.locked(func() { wantEqual(c, "the log", strings.Join(c.log, ", "), want) })
}

// wantWork compares the work that an observation predicts, as a line "CODE: TEXT" for each risk.
func (c *cluster) wantWork(seen schemas.Observation, wanted schemas.Attrs, want ...string) {
	c.Helper()
	var got []string
	if seen.Work != nil {
		for _, risk := range seen.Work(wanted) {
			got = append(got, fmt.Sprint(risk.Code, ": ", risk.Text))
		}
	}
	wantEqual(c, "the work", strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func (c fakeCloud) RefreshInstances(ctx context.Context, _ string, ids []string) error {
	return c.change(ctx, "refresh", func() {
		c.logf("refresh %d", len(ids))
		for _, name := range namesOf(ids) {
			c.instances[name].template = c.template
		}
	})
}

// SetRequest is only for logs, which no agent here sends.
func (c fakeCloud) SetRequest(context.Context, string, string, string) error {
	return c.fault("request")
}
