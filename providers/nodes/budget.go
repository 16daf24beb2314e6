package nodes

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const unblockAdvice = "add replicas or loosen the budget, and run slipway apply"

// budgets describes the PodDisruptionBudgets that allow no eviction now.
type budgets struct {
	// blocked has, by node, a sentence for each pod that such a budget keeps there.
	blocked map[string][]string
	err     error
}

// exhaustedBudgets puts any error in its result, since that matters only to a plan that drains something.
func (p *Provider) exhaustedBudgets(ctx context.Context) budgets {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	server, err := p.currentAPI(ctx)
	if err != nil {
		return budgets{err: err}
	}
	list, err := server.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return budgets{err: err}
	}
	blocked := map[string][]string{}
	for _, budget := range list.Items {
		if budget.Status.DisruptionsAllowed > 0 || budget.Status.ExpectedPods == 0 {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			return budgets{err: err}
		}
		selected := metav1.ListOptions{LabelSelector: selector.String()}
		pods, err := server.CoreV1().Pods(budget.Namespace).List(ctx, selected)
		if err != nil {
			return budgets{err: err}
		}
		for _, pod := range pods.Items {
			text := fmt.Sprintf("the disruption budget %s/%s allows no eviction now, and so keeps the pod %s on %s "+
				"(healthy: %d of %d, needed: %d)", budget.Namespace, budget.Name, pod.Name, pod.Spec.NodeName,
				budget.Status.CurrentHealthy, budget.Status.ExpectedPods, budget.Status.DesiredHealthy)
			blocked[pod.Spec.NodeName] = append(blocked[pod.Spec.NodeName], text)
		}
	}
	return budgets{blocked: blocked}
}

// blocking describes what would keep these machines from being drained.
func (b budgets) blocking(workers []worker) (texts []string) {
	if b.err != nil && len(workers) > 0 {
		return []string{"the disruption budgets could not be checked: " + b.err.Error()}
	}
	for _, w := range workers {
		texts = append(texts, b.blocked[w.Name]...)
	}
	slices.Sort(texts)
	const shown = 5
	if more := len(texts) - shown; more > 0 {
		texts = append(texts[:shown], fmt.Sprintf("budgets keep %d more pods", more))
	}
	return texts
}
