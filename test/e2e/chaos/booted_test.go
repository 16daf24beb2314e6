//go:build e2e && linux

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox"
)

// bootedCalls matches the calls that Slipway makes only to a cluster that runs.
const bootedCalls = `^kubernetes |/(setMetadata|stop|start|resize|createInstances|deleteInstances) `

// booted is a cluster that boots. Each field is one thing that an apply can change.
type booted struct {
	controlPlane, workers string // each one's EDITION, which a test changes to restart or replace it
	size                  int
	maps                  []string // NAME=VALUE of each ConfigMap
}

func (b booted) spec() string {
	spec := emptied + fmt.Sprintf(`
control_plane {
  api_access = ["203.0.113.0/24"]
  kube_env   = { EDITION = %q }
}
node_pool "workers" {
  size   = %d
  zones  = ["us-central1-a"]
  labels = { edition = %q }
  metadata = { edition = %[3]q }
}
addon "pd_csi_driver" { enabled = false }
`, b.controlPlane, b.size, b.workers)
	for _, pair := range b.maps {
		name, value, _ := strings.Cut(pair, "=")
		spec += fmt.Sprintf(`manifest %[1]q {
  object = { apiVersion = "v1", kind = "ConfigMap",
    metadata = { name = %[1]q, namespace = "default", labels = { ours = "yes" } }, data = { %s = "set" } }
}
`, name, value)
	}
	return spec
}

// check ends the test unless the cluster is as it should be, with no trace of a run that died.
func (b booted) check(v *victim) {
	v.t.Helper()
	v.NoChanges()
	var machines []string
	for _, instance := range v.Cloud.Instances() {
		machines = append(machines, instance.Name)
		if request := instance.Metadata["slipway-request"]; request != "" {
			v.t.Fatalf("%s is still asked to %q", instance.Name, request)
		}
		if strings.Contains(instance.Name, "workers") &&
			!strings.Contains(instance.Metadata["kube-env"], "edition="+b.workers) {
			v.t.Fatalf("%s is not of edition %s", instance.Name, b.workers)
		}
	}
	templates := strings.Count(strings.Join(v.Cloud.Inventory(""), "\n"), "/instanceTemplates/")
	if slices.Sort(machines); len(machines) != 1+b.size || templates != 1 {
		v.t.Fatalf("there are %d templates, and the machines %q", templates, machines)
	}
	// The cloud controller manager deletes the Node of a machine that has gone, so wait. A cordon would show after the
	// name.
	v.Eventually(fmt.Sprintf("the nodes are %q, with no cordon", machines), func() bool {
		return slices.Equal(machines, strings.Fields(v.Kubectl("get", "nodes",
			"-o=jsonpath={range .items[*]}{.metadata.name}{.spec.unschedulable} {end}")))
	})
	maps := v.Kubectl("get", "configmaps", "-l=ours",
		"-o=go-template={{range .items}}{{.metadata.name}}={{range $k, $_ := .data}}{{$k}}{{end}} {{end}}")
	if !slices.Equal(strings.Fields(maps), b.maps) {
		v.t.Fatalf("the ConfigMaps are %q, not %q", maps, b.maps)
	}
}

// oneCluster is held while a cluster runs, since one cluster keeps two cores busy.
var oneCluster sync.Mutex

func newBootedVictim(t *testing.T, b backend) *victim {
	oneCluster.Lock()
	t.Cleanup(oneCluster.Unlock)
	v := newVictim(t, b, sandbox.BootProcess)
	v.Timeout = 10 * time.Minute
	return v
}

// killBooted takes one cluster through create, update and destroy, and kills the run at call after call.
func killBooted(t *testing.T, b backend, sample int) {
	v := newBootedVictim(t, b)
	// resume kills run after run, each going on from the last, until one finishes.
	resume := func(calls string, args []string) {
		for k := newKiller(t, sample, calls); k.kill(v, args...) != nil; {
			continue
		}
	}
	// abandon kills runs that go from one spec to another, and follows each with an apply of a third spec.
	abandon := func(from, to, instead booted) {
		for k := newKiller(t, sample, bootedCalls); ; {
			if v.use(to.spec()); k.kill(v, apply...) == nil {
				to.check(v)
				return
			}
			v.use(instead.spec())
			v.Run(apply...)
			if instead.check(v); instead.spec() != from.spec() {
				v.use(from.spec())
				v.Run(apply...)
			}
		}
	}

	first := booted{"one", "one", 1, []string{"gone=a", "kept=a"}}
	v.use(first.spec())
	resume(bootedCalls, apply)
	first.check(v)
	v.Kubectl("create", "configmap", "precious")

	second := booted{"one", "one", 1, []string{"kept=b", "new=b"}}
	abandon(first, second, first)
	abandon(second, first, booted{"one", "one", 1, nil})
	if sample == 0 {
		abandon(first, booted{"one", "two", 1, first.maps}, first)
	}

	last := booted{"two", "three", 2, second.maps}
	v.use(last.spec())
	resume(bootedCalls, apply)
	last.check(v)
	v.Kubectl("get", "configmap/precious")

	resume(googleCalls, destroy)
	undisturbed{}.check(t, v.Project, nothing)
}

func TestASampleOfKillsInABootedCluster(t *testing.T) {
	t.Parallel()
	killBooted(t, backends[*seed%2], 2)
}
