package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

// silentAfter is well over the minute after which a control-plane machine reports again.
const silentAfter = 5 * time.Minute

// startingActions are those of a managed group that end with a running machine.
var startingActions = []string{"CREATING", "RECREATING", "STARTING", "RESTARTING", "RESUMING"}

func (m machine) silent() bool {
	return m.bucket != "" && m.stage() != unread && time.Since(m.report.Written) > silentAfter
}

func (s *survey) problem(what, why, next string) {
	s.Problems = append(s.Problems, kinds.Problem{What: what, Why: gce.Printable(why), Next: next})
}

// bootProblem describes a machine that is not running or has not booted, and is otherwise zero. What lacks a subject.
func bootProblem(m machine) kinds.Problem {
	logs := bootAdvice(m)
	switch m.stage() {
	case node.Ready, unread:
		return kinds.Problem{}
	case "missing":
		return kinds.Problem{What: "does not exist", Why: "it was deleted, or is not made yet", Next: "slipway apply"}
	case "not running":
		return kinds.Problem{What: "is not running", Why: "it was stopped", Next: "slipway apply"}
	case node.Failed:
		return kinds.Problem{What: "failed to boot", Why: m.report.Detail, Next: logs}
	case booting:
		return kinds.Problem{What: "has not booted", Why: "its agent has not reported since it started", Next: logs}
	}
	return kinds.Problem{What: "has not booted", Why: cmp.Or(m.report.Detail, "it is in the stage "+m.bootStatus()),
		Next: logs}
}

// judgeMember takes whether most voters report that they serve.
func (s *survey) judgeMember(ctx context.Context, server api, m machine, mostReport bool) {
	// A machine that hangs leaves its last report behind, so the API must bear the reports out.
	quorum := mostReport && s.nodes != nil
	name, logs := m.name(), "slipway logs "+m.name()
	disk := schemas.Address{Type: kinds.DiskKind.Type, Name: "etcd", Key: name[strings.LastIndex(name, "-")+1:]}
	refill := fmt.Sprintf("; if its data is damaged, let the others refill a new disk: "+
		"slipway apply --replace '%s' --allow-data-loss", disk)
	switch boot, n := bootProblem(m), s.nodes[name]; {
	case quorum && strings.HasPrefix(boot.Why, "etcd"+keepsExiting):
		s.problem(name+" "+boot.What, boot.Why, boot.Next+refill)
	case boot.What != "":
		s.problem(name+" "+boot.What, boot.Why, boot.Next)
	case m.silent():
		s.problem(name+" may be hung", "its agent last reported at "+m.report.Written.Format(time.RFC3339), logs)
	case m.etcdIsDown() && quorum:
		s.problem("etcd does not serve on "+name, "its member is down; the others still have a quorum",
			logs+" --unit etcd"+refill)
	case m.etcdIsDown() && mostReport:
		s.problem("etcd does not serve on "+name,
			"the others last reported a quorum, but the API does not answer here, so they may be hung",
			logs+" --unit etcd, and the same for the others")
	case m.etcdIsDown():
		s.problem("etcd does not serve on "+name, "too few members are known to be up", logs+" --unit etcd")
	case s.nodes != nil && n.problem() != "":
		s.problem("the Node of "+name+" is not usable", n.problem(), logs+" --unit kubelet")
	case s.nodes != nil:
		s.judgeStaticPods(ctx, server, name)
	}
}

// judgeStaticPods finds the programs of a control-plane machine that began to crash after its boot.
func (s *survey) judgeStaticPods(ctx context.Context, server api, machine string) {
	onMachine := metav1.ListOptions{FieldSelector: "spec.nodeName=" + machine}
	pods, err := server.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, onMachine)
	if err != nil {
		return
	}
	crashes := func(c corev1.ContainerStatus) bool {
		return c.State.Terminated != nil || c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff"
	}
	for _, pod := range pods.Items {
		program := strings.TrimSuffix(pod.Name, "-"+machine)
		if slices.Contains(node.Pods, program) && slices.ContainsFunc(pod.Status.ContainerStatuses, crashes) {
			s.problem(program+" is not running on "+machine, whyUnready(pod),
				"slipway logs "+machine+" --unit "+program)
		}
	}
}

func (s *survey) judgeSize(group schemas.Record, workers []worker) {
	least := group.Attrs.Int("size")
	if group.Attrs.Bool("autoscaled") {
		least = group.Attrs.Int("min_size")
	}
	have := len(slices.DeleteFunc(slices.Clone(workers), func(w worker) bool { return w.group != group.ID }))
	if int64(have) < least && !group.Retired {
		s.problem(fmt.Sprintf("%s has %d of its %d machines in %s", group.Block, have, least, zoneOf(group.ID)),
			"its group was resized or deleted, or a rollout is unfinished", "slipway apply")
	}
}

// judgePool gives each sort of trouble one problem, with the first machine that has it as the example.
func (s *survey) judgePool(
	ctx context.Context, block string, workers []worker, machines map[string]machine, templates map[string]string,
) {
	var found []kinds.Problem
	names := map[string][]string{}
	var old []worker
	for _, w := range workers {
		var p kinds.Problem
		switch boot := bootProblem(machines[w.ID]); {
		case w.Err != nil:
			p = kinds.Problem{What: "cannot be made", Why: w.Err.Error(),
				Next: "remove that cause, and the group tries again; or change the pool, and run slipway apply"}
		case w.healthy():
		case !w.Running && slices.Contains(startingActions, w.Action):
			p = kinds.Problem{What: "is not running yet", Why: "its group is " + strings.ToLower(w.Action) + " it",
				Next: "wait a minute, and run slipway status again"}
		case !w.Running && machines[w.ID].Exists:
			p = kinds.Problem{What: "is not running", Why: "it was stopped", Next: "slipway renew " + w.Name}
		case boot.What != "":
			p = boot
		case s.nodes != nil:
			p = kinds.Problem{What: "has no usable Node", Why: w.problem,
				Next: fmt.Sprintf("slipway logs %s --unit kubelet; to replace it, slipway renew %[1]s", w.Name)}
		}
		if p.What != "" && names[p.What] == nil {
			found = append(found, p)
		}
		if names[p.What] = append(names[p.What], w.Name); w.Template != templates[w.group] {
			old = append(old, w)
		}
	}
	for _, p := range found {
		what := block + ": " + names[p.What][0] + " " + p.What
		if n := len(names[p.What]); n > 1 {
			what += fmt.Sprintf(" (%s in all)", machineCount(n))
		}
		s.problem(what, p.Why, p.Next)
	}
	if len(old) == 0 {
		return
	}
	why, next := "an apply is under way, or has stopped", "slipway apply"
	if s.nodes != nil {
		if blocking := s.exhaustedBudgets(ctx).blocking(old); len(blocking) > 0 {
			why, next = strings.Join(blocking, "; "), unblockAdvice
		}
	}
	s.problem(fmt.Sprintf("%s: a rollout has %s left, such as %s", block, machineCount(len(old)), old[0].Name),
		why, next)
}

// judgeAddon says nothing if the pods only lack their kubelets, since that is those machines' problem.
func (s *survey) judgeAddon(ctx context.Context, a api, namespace string, status kinds.AddonStatus, selector string) {
	why, next := "its pods have not been made", fmt.Sprintf("kubectl get events -n %s", namespace)
	var stranded int32
	if pods, err := a.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector}); err == nil {
		for _, pod := range slices.Backward(pods.Items) {
			switch cause := whyUnready(pod); {
			case cause == "":
			case s.unheard[pod.Spec.NodeName]:
				stranded++
			default:
				why, next = pod.Name+": "+cause, fmt.Sprintf("kubectl describe pod -n %s %s", namespace, pod.Name)
			}
		}
	}
	if status.Ready+stranded >= status.Wanted {
		return
	}
	s.problem(fmt.Sprintf("addon.%s: %d of %d pods of %s are ready", status.Addon, status.Ready, status.Wanted,
		status.Workload), why, next)
}

func whyUnready(pod corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSpace(waiting.Reason + " " + waiting.Message)
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			return cmp.Or(condition.Message, "it is not "+string(condition.Type))
		}
	}
	return ""
}
