//go:build e2e

// Package machine tests clusters whose machines really boot. It needs root: run it with `make e2e`.
package machine

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A busy host is many times slower than a quiet one.
const (
	commandTimeout = 20 * time.Minute
	waitTimeout    = 6 * time.Minute
)

// cluster is a project whose machines boot, within one test or step.
type cluster struct {
	*harness.Project
	t *testing.T
}

// newCluster also checks, when the test ends, that its machines left nothing behind.
func newCluster(t *testing.T) cluster { return newWatchedCluster(t, nil) }

func newWatchedCluster(t *testing.T, watch func(cloud.Exchange)) cluster {
	before := surveyHost(t)
	p := harness.New(t, harness.Options{Boot: sandbox.BootMachine, OnExchange: watch})
	p.Timeout = commandTimeout
	c := cluster{p, t}
	t.Cleanup(func() {
		if t.Failed() {
			c.logDiagnostics()
		}
		harness.Must(t, p.Sandbox.Close())
		before.isRestored(t, p.Sandbox.Dir)
	})
	return c
}

// step runs a part of the test that later parts build on.
func (c cluster) step(name string, part func(c cluster)) {
	c.t.Helper()
	c.Step(name, func(t *testing.T, p *harness.Project) { part(cluster{p, t}) })
}

// optionalStep runs a part that no later part needs, so its failure does not end the test.
func (c cluster) optionalStep(name string, part func(c cluster)) {
	c.t.Helper()
	c.t.Run(name, func(t *testing.T) { part(cluster{c.With(t), t}) })
}

// logDiagnostics logs what one would look at first after a failure, since the machines are about to be removed.
func (c cluster) logDiagnostics() {
	const script = `journalctl -q --no-pager -n 12 -u google-startup-scripts -u slipway-node
		journalctl -q --no-pager -n 8 -u kubelet`
	for _, instance := range c.Cloud.Instances() {
		out, _ := c.shell(instance.Name, script)
		c.t.Logf("%s:\n%s", instance.Name, out)
	}
	if ran := c.History(); len(ran) > 0 {
		defer c.t.Log("Slipway's last command:", ran[len(ran)-1]) // at the end, where a log that is cut still has it
	}
	c.Timeout = time.Minute
	c.t.Log(c.Try("status"))
	c.t.Log(c.TryKubectl("get", "nodes,pods", "--all-namespaces", "-o=wide"))
	events := strings.Split(c.kubectl("events", "--all-namespaces", "--types=Warning")(), "\n")
	c.t.Log(strings.Join(events[max(0, len(events)-20):], "\n"))
}

// eventually ends the test with the last error, unless one try has none.
func eventually(t *testing.T, timeout time.Duration, try func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", timeout, err)
		}
		time.Sleep(2 * time.Second)
	}
}

// A probe looks at something once, and returns what it saw or why it could not.
type probe func() string

func (look probe) shows(texts ...string) error {
	saw := look()
	if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(saw, text) }) {
		return fmt.Errorf("want %q in:\n%s", texts, saw)
	}
	return nil
}

// sees waits until one look shows all the texts.
func (c cluster) sees(look probe, texts ...string) {
	c.t.Helper()
	eventually(c.t, waitTimeout, func() error { return look.shows(texts...) })
}

// kubectl returns a probe that sees a command's output, and not its arguments.
func (c cluster) kubectl(args ...string) probe {
	return func() string {
		result := c.TryKubectl(args...)
		return result.Stdout + result.Stderr
	}
}

func (c cluster) inPod(pod, script string) probe {
	return c.kubectl("exec", pod, "--", "sh", "-c", script)
}

func (c cluster) onMachine(name, script string) probe {
	return func() string {
		out, err := c.shell(name, script)
		if err != nil {
			return fmt.Sprintf("%s[%v]", out, err)
		}
		return out
	}
}

func (c cluster) shell(name, script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	cmd, err := c.Sandbox.Machines.Command(ctx, name, "bash", "-c", script)
	if err != nil {
		return "", err
	}
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// must runs a script on a machine, where it has to succeed at the first try.
func (c cluster) must(name, script string) string {
	c.t.Helper()
	out, err := c.shell(name, script)
	if err != nil {
		c.t.Fatalf("on %s, %s: %v\n%s", name, script, err, out)
	}
	return strings.TrimSpace(out)
}

// awaitReady waits until the Node is Ready in the machine's present boot, and not by a report from an earlier one.
func (c cluster) awaitReady(name string) {
	c.t.Helper()
	eventually(c.t, waitTimeout, func() error {
		boot := strings.TrimSpace(c.onMachine(name, "cat /proc/sys/kernel/random/boot_id")())
		node := c.kubectl("get", "node", name,
			`-o=jsonpath={.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status}`)()
		if node != boot+" True" {
			return fmt.Errorf("%s is in the boot %s, and its Node says: %s", name, boot, node)
		}
		return nil
	})
}

func (c cluster) instance(name string) cloud.Instance {
	c.t.Helper()
	instances := c.Cloud.Instances()
	i := slices.IndexFunc(instances, func(i cloud.Instance) bool { return i.Name == name })
	if i < 0 {
		c.t.Fatalf("there is no instance %s", name)
	}
	return instances[i]
}

// machines returns the names of the instances whose kube-env has the text, in order.
func (c cluster) machines(text string) (names []string) {
	for _, instance := range c.Cloud.Instances() {
		if strings.Contains(instance.Metadata["kube-env"], text) {
			names = append(names, instance.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func (c cluster) controlPlane() []string { return c.inRole("control-plane", "control_plane") }

func (c cluster) workers() []string { return c.inRole("worker", "node_pool.") }

// inRole asks Slipway only where there is no sandbox to ask.
func (c cluster) inRole(role, block string) (names []string) {
	if c.Cloud != nil {
		return c.machines("ROLE: '" + role + "'")
	}
	for _, m := range c.status().Machines {
		if strings.HasPrefix(m.Block, block) {
			names = append(names, m.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func (c cluster) path(name string) string {
	return harness.Compute + "/zones/" + c.instance(name).Zone + "/instances/" + name
}

func (c cluster) serial(name string) probe {
	return func() string {
		_, text := c.TryREST(http.MethodGet, "/sandbox/machine/serial?instance="+name, "")
		return string(text)
	}
}

// status is what `slipway status --json` prints.
type status struct {
	Machines []struct{ Name, Block, Boot, Node, Version string }
	Etcd     []struct{ Name, Role string }
	Addons   []struct {
		Addon         string
		Ready, Wanted int
	}
}

func (c cluster) status() (s status) {
	c.t.Helper()
	harness.Must(c.t, json.Unmarshal([]byte(c.Run("status", "--json").Stdout), &s))
	return s
}

// addonsRun waits until status shows these addons, and every pod of every addon is ready.
func (c cluster) addonsRun(names ...string) {
	c.t.Helper()
	eventually(c.t, waitTimeout, func() error {
		addons, missing := c.status().Addons, slices.Clone(names)
		for _, addon := range addons {
			if addon.Ready == 0 || addon.Ready != addon.Wanted {
				return fmt.Errorf("%s is not ready: %v", addon.Addon, addons)
			}
			missing = slices.DeleteFunc(missing, func(name string) bool { return name == addon.Addon })
		}
		if len(missing) > 0 {
			return fmt.Errorf("%q are not among %v", missing, addons)
		}
		return nil
	})
}
