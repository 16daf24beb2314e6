package apply_test

import (
	"context"
	"errors"
	"testing"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

func TestAStepRunsInItsProviderWithItsOverrides(t *testing.T) {
	w, other := plantest.NewWorld(t), plantest.NewWorld(t)
	group := func(size int64) schemas.Resource {
		return plantest.Resource("g", kinds.ManagedGroup{Name: "g", Size: size})
	}
	w.Converge(group(2))
	plan := w.Plan(group(5))
	plan.Changes[0].Providers = map[schemas.Action]string{schemas.Update: "other"}
	plan.Changes[0].StepAfter = schemas.Attrs{"size": schemas.Int(2)}
	plan.Schedule()
	var events []apply.Phase
	other.Before = func(step schemas.Step) error {
		step.Progress("working")
		step.Warn("careful")
		return nil
	}
	_, err := apply.Run(t.Context(), plan, apply.Options{
		Providers: map[string]schemas.Provider{"other": other}, Store: w.Store, Parallelism: 1, Stop: t.Context(),
		Observe: func(e apply.Event) { events = append(events, e.Phase) },
	})
	plantest.Must(t, err)
	plantest.Want(t, apply.Count(plan), 1)
	plantest.Want(t, events, []apply.Phase{apply.Started, apply.Progressed, apply.Warned, apply.Done})
	plantest.Want(t, other.Objects[other.Find("g")].Attrs.Int("size"), 2)
	plantest.Want(t, w.Store.Snapshot().Records[0].Attrs.Int("size"), 5)
}

func TestAFailedUpdateClaimsTheSharedEntriesThatItMayHaveWritten(t *testing.T) {
	w := plantest.NewWorld(t)
	spec := func(text string) []schemas.Resource {
		return []schemas.Resource{
			plantest.Resource("d", kinds.Disk{Name: "d", Labels: map[string]string{text: "x"}}),
			plantest.Resource("s", kinds.Secret{Name: "s", Readers: []string{text}}),
		}
	}
	w.Converge(spec("a")...)
	w.Before = func(schemas.Step) error { return errors.New("lost") }
	_, err := w.Run(w.Plan(spec("b")...), 1)
	plantest.WantError(t, err, "lost")
	records := w.Store.Snapshot().Records
	plantest.Want(t, len(records[0].Attrs.Map("labels")), 2)
	plantest.Want(t, records[1].Attrs.Texts("readers"), []string{"a", "b"})
}

func TestUnknownValuesAreFilledInAndAFailureKeepsAnOutput(t *testing.T) {
	w := plantest.NewWorld(t)
	spec := func(name string) []schemas.Resource {
		address := plantest.Resource("a", kinds.Address{Name: name})
		ip := schemas.Ref{Address: address.Address, Attr: "address"}
		w.Outputs = []schemas.Output{{Name: "ip", Value: ip}}
		metadata := map[string]string{"ip": ip.Placeholder(), "fixed": "yes"}
		return []schemas.Resource{
			address, plantest.Resource("m", kinds.Instance{Name: "m", Machine: kinds.Machine{Metadata: metadata}}),
		}
	}
	w.Converge(spec("one")...)
	plantest.Want(t, w.Objects[w.Find("m")].Attrs.Text("metadata", "ip"), "address1")
	w.Before = func(step schemas.Step) error {
		if step.Action == schemas.Create {
			return errors.New("quota")
		}
		return nil
	}
	_, err := w.Run(w.Plan(spec("two")...), 1)
	plantest.WantError(t, err, "quota")
	plantest.Want(t, w.Store.Snapshot().Outputs.Text("ip"), "address1")
}

type refuser struct{ asked []string }

func (r *refuser) DryRun(_ context.Context, steps []schemas.Step) (errs []error) {
	for _, step := range steps {
		r.asked, errs = append(r.asked, step.Address.Name), append(errs, errors.New("invalid"))
	}
	return errs
}

func TestADryRunAsksOnlyOfChangedObjects(t *testing.T) {
	w, server := plantest.NewWorld(t), &refuser{}
	old := plantest.Object("v1", "ConfigMap", "ns", "old")
	w.Converge(old)
	plantest.Must(t, apply.DryRun(t.Context(), w.Plan(plantest.VPC, old), server))
	err := apply.DryRun(t.Context(), w.Plan(plantest.VPC, old, plantest.Object("v1", "ConfigMap", "ns", "new")), server)
	plantest.WantError(t, err, "cannot create kubernetes_object.new: invalid")
	plantest.Want(t, server.asked, []string{"new"})
}
