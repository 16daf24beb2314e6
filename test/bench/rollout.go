package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const rolledMachines = 100

func rolledPool(edition int) string {
	return cluster("bench-project") + fmt.Sprintf(`
control_plane { api_access = ["203.0.113.0/24"] }

node_pool "workers" {
  size     = %d
  kube_env = { EDITION = "%d" }
  rollout { max_surge = 10 }
}
`, rolledMachines, edition)
}

// waves adds up the time in which any machine boots or drains.
type waves struct {
	mu       sync.Mutex
	underway map[string]bool
	since    time.Time
	total    time.Duration
	ended    int
}

func (w *waves) set(work string, underway bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.underway) > 0 {
		w.total += time.Since(w.since)
	}
	if w.since = time.Now(); underway {
		w.underway[work] = true
	} else if w.underway[work] {
		delete(w.underway, work)
		w.ended++
	}
}

func (w *waves) take() (total time.Duration, ended int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	total, ended, w.total, w.ended = w.total, w.ended, 0, 0
	return total, ended
}

// noteRequest starts a boot when a group is asked for the machine.
func (w *waves) noteRequest(e cloud.Exchange) {
	var request struct{ Instances []struct{ Name string } }
	if strings.HasSuffix(e.URL.Path, "/createInstances") && json.Unmarshal(e.Request, &request) == nil {
		for _, instance := range request.Instances {
			w.set("boot "+instance.Name, true)
		}
	}
}

// noteNodes ends a boot when the Node takes pods. A drain lasts from the cordon until the Node is gone.
func (w *waves) noteNodes(events <-chan watch.Event) {
	ready := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	for event := range events {
		if n, ok := event.Object.(*corev1.Node); ok {
			w.set("drain "+n.Name, n.Spec.Unschedulable && event.Type != watch.Deleted)
			if len(n.Spec.Taints) == 0 && slices.ContainsFunc(n.Status.Conditions, ready) {
				w.set("boot "+n.Name, false)
			}
		}
	}
}

func rollPool(b *bench) ([]line, error) {
	w := &waves{underway: map[string]bool{}}
	options := sandbox.Options{Boot: sandbox.BootProcess, OperationTime: 2 * time.Second, OnExchange: w.noteRequest}
	return withSandbox(options, func(s *sandbox.Sandbox) ([]line, error) {
		p, err := b.project(s, rolledPool(0))
		if err != nil {
			return nil, err
		}
		if _, err := p.apply(); err != nil {
			return nil, err
		}
		var waited []sample
		samples, err := alternate(b, func() (sample, error) {
			took, inWaves, err := p.roll(len(waited)+1, w)
			waited = append(waited, sample{Wall: inWaves})
			return took, err
		})
		if err != nil {
			return nil, err
		}
		ours, least := medians(samples[0]), medians(waited)
		return []line{within(line{
			work: "Roll a pool of 100 with a surge of 10; 2 s operations", ours: ours.time(),
			theirs: "Its waves' boots and drains: " + seconds(least.Wall), runs: fmt.Sprint(ours.runs),
		}, ours.Wall, least.Wall, 1.15)}, nil
	})
}

// roll applies an edition of the pool, and also returns how much of that time was boots and drains.
func (p *project) roll(edition int, w *waves) (took sample, inWaves time.Duration, err error) {
	nodes, err := p.watchNodes()
	if err != nil {
		return took, 0, err
	}
	defer nodes.Stop()
	go w.noteNodes(nodes.ResultChan())
	if err := p.write("cluster.hcl", rolledPool(edition)); err != nil {
		return took, 0, err
	}
	if took, err = p.apply(); err != nil {
		return took, 0, err
	}
	if _, err := p.noChanges(); err != nil {
		return took, 0, err
	}
	inWaves, ended := w.take()
	if ended != 2*rolledMachines {
		err = fmt.Errorf("saw %d boots and drains, not %d", ended, 2*rolledMachines)
	}
	return took, inWaves, err
}

func (p *project) watchNodes() (watch.Interface, error) {
	kubeconfig, err := p.output("kubeconfig")
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return client.CoreV1().Nodes().Watch(p.ctx, metav1.ListOptions{})
}
