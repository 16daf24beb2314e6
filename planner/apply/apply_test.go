package apply_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

func rules(n int) []schemas.Resource {
	spec := []schemas.Resource{plantest.VPC}
	for i := range n {
		name := fmt.Sprint("r", i)
		spec = append(spec, plantest.Rule(name, name, 1))
	}
	return spec
}

func TestIntentIsInStateBeforeTheCall(t *testing.T) {
	w := plantest.NewWorld(t)
	var steps atomic.Int32
	w.Before = func(step schemas.Step) error {
		steps.Add(1)
		record, _ := w.Store.Get(schemas.RecordKey{Address: step.Address})
		if record.ID != step.ID || record.Pending == nil ||
			*record.Pending != (schemas.Intent{Action: step.Action, RequestID: step.RequestID}) {
			return fmt.Errorf("state has %+v", record)
		}
		return nil
	}
	w.Converge(plantest.VPC, plantest.Rule("a", "a", 1))
	w.Converge(plantest.VPC, plantest.Rule("a", "a", 2))
	w.Converge()
	if steps.Load() != 5 {
		t.Errorf("%d steps ran", steps.Load())
	}
}

func TestIndependentStepsGoOnAndAllFailuresAreReported(t *testing.T) {
	w := plantest.NewWorld(t)
	spec := rules(4)
	spec[4].DependsOn = []schemas.Address{schemas.Group("block.r0")}
	w.Before = func(step schemas.Step) error {
		if name := step.Address.Name; name == "r0" || name == "r1" {
			return errors.New("quota of " + name)
		}
		return nil
	}
	result, err := w.Run(w.Plan(spec...), 1)
	plantest.WantError(t, err, "gce_firewall.r0: quota of r0", "gce_firewall.r1: quota of r1")
	w.WantCalls("create gce_network.main", "create gce_firewall.r2")
	if result.Failed != 2 || result.Skipped != 1 {
		t.Errorf("the result is %+v", result)
	}
	w.Before = nil
	w.Converge(spec...)
}

func TestParallelismIsReachedAndNeverPassed(t *testing.T) {
	const limit = 5
	w := plantest.NewWorld(t)
	w.Converge(plantest.VPC)
	var running, started atomic.Int32
	full := make(chan struct{})
	w.Before = func(schemas.Step) error {
		defer running.Add(-1)
		if running.Add(1) > limit {
			return errors.New("too many at once")
		}
		if started.Add(1) == limit {
			close(full)
		}
		<-full
		return nil
	}
	_, err := w.Run(w.Plan(rules(40)...), limit)
	plantest.Must(t, err)
}

func TestAWaitingStepGivesUpItsSlot(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.VPC)
	var both sync.WaitGroup
	both.Add(2)
	w.Before = func(step schemas.Step) error {
		return step.Wait(t.Context(), func(context.Context) error {
			both.Done()
			both.Wait()
			return nil
		})
	}
	_, err := w.Run(w.Plan(rules(2)...), 1)
	plantest.Must(t, err)
}

func TestTheGoroutinesOfAStepShareItsSlot(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Before = func(step schemas.Step) error {
		var all, waiting sync.WaitGroup
		waiting.Add(3)
		for range 3 {
			all.Go(func() {
				_ = step.Wait(t.Context(), func(context.Context) error {
					waiting.Done()
					waiting.Wait()
					return nil
				})
			})
		}
		all.Wait()
		return nil
	}
	_, err := w.Run(w.Plan(rules(2)...), 1)
	plantest.Must(t, err)
}

func TestAnInterruptFinishesCallsEndsWaitsAndStartsNothing(t *testing.T) {
	w := plantest.NewWorld(t)
	spec := append(rules(3), plantest.Resource("pool", kinds.NodePool{Name: "pool"}))
	var interrupt context.CancelFunc
	w.Stop, interrupt = context.WithCancel(t.Context())
	waiting := make(chan struct{})
	w.Before = func(step schemas.Step) error {
		if step.Address == plantest.VPC.Address {
			<-waiting
			interrupt()
			return nil
		}
		return step.Wait(t.Context(), func(ctx context.Context) error {
			close(waiting)
			<-ctx.Done()
			return ctx.Err()
		})
	}
	result, err := w.Run(w.Plan(spec...), 2)
	if !errors.Is(err, apply.ErrInterrupted) || result.Failed > 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	w.WantCalls("create gce_network.main")
	if record, _ := w.Store.Get(schemas.RecordKey{Address: plantest.VPC.Address}); record.Pending != nil ||
		record.ID == "" {
		t.Errorf("the finished call is recorded as %+v", record)
	}
	w.Stop, w.Before = t.Context(), nil
	w.Converge(spec...)
}

func TestAnObjectMadeByAnUnfinishedStepIsFoundAgain(t *testing.T) {
	for _, next := range [][]schemas.Resource{rules(1), {plantest.VPC, plantest.Rule("r0", "other", 1)}, nil} {
		w := plantest.NewWorld(t)
		w.Converge(rules(1)...)
		record, _ := w.Store.Get(schemas.RecordKey{Address: rules(1)[1].Address})
		record.Attrs, record.Pending = kinds.FirewallKind.Config(record.Attrs), &schemas.Intent{
			Action: schemas.Create, RequestID: "lost",
		}
		plantest.Must(t, w.Store.Write([]schemas.Record{record}, nil))
		w.Converge(next...)
	}
}
