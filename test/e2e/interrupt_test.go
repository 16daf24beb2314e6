package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestAnInterruptLetsTheCallInFlightEndAndStartsNoOther(t *testing.T) {
	p := unbooted(t, webRule, bastion)
	gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/networks$"})
	writes := p.Writes(func() {
		apply := p.Start("apply", "--auto-approve")
		gate.Await(apply)
		apply.Signal(os.Interrupt)
		apply.Await("Stopping")
		gate.Release()
		apply.Wait().Exits(1).Says("Not finished", "0 failed")
	})
	equal(t, "writes", writes, []string{"POST /global/networks"})
	equal(t, "changes to the network", matching(p.Plan().Summary(), "gce_network"), []string{})
	p.Converge()
	p.Destroy()
}

func TestASecondInterruptStopsAtOnceAndLosesNothing(t *testing.T) {
	p := unbooted(t, webRule)
	gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/firewalls$"})
	apply := p.Start("apply", "--auto-approve")
	gate.Await(apply)
	apply.Signal(os.Interrupt)
	apply.Await("Stopping")
	apply.Signal(os.Interrupt)
	apply.Wait().Exits(1)
	p.Destroy()
}

func TestAnInterruptDoesNotWaitForASlowSpec(t *testing.T) {
	p := unbooted(t, `
		locals {
			many = flatten([for a in range(100) : range(100)])
			slow = [for n in local.many : length(sort(concat(local.many, [n])))]
		}`)
	for _, args := range [][]string{{"plan"}, {"destroy", "--auto-approve"}} {
		command := p.Start(args...)
		// Only the spec's loop uses this much CPU, so the program is then evaluating it.
		p.Eventually("half a second of work", func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", command.PID()))
			const userTime = 13 // in hundredths of a second
			fields := strings.Fields(string(stat))
			if len(fields) <= userTime {
				return false
			}
			ticks, _ := strconv.Atoi(fields[userTime])
			return ticks >= 50
		})
		command.Signal(os.Interrupt)
		command.Wait().Exits(1).Says("interrupted").Omits("steps", "does not load")
	}
}

func TestAKilledApplyLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	for _, collection := range []string{"networks", "subnetworks", "routers", "firewalls", "instances"} {
		killed := func(t *testing.T) *harness.Project {
			p := unbooted(t, webRule, bastion)
			p.KillAt(cloud.Fault{Method: http.MethodPost, Path: "/" + collection + "$"}, "apply", "--auto-approve")
			return p
		}
		t.Run(collection+", then apply", func(t *testing.T) {
			p := killed(t)
			equal(t, "made again", len(matching(p.Writes(func() { p.Converge() }), "^POST .*/"+collection+"$")), 0)
			p.Destroy()
		})
		t.Run(collection+", then destroy", func(t *testing.T) { killed(t).Destroy() })
	}
}

func TestAHeldLockKeepsOtherWritersOutButNotReaders(t *testing.T) {
	p := unbooted(t, webRule)
	gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/firewalls$"})
	first := p.Start("apply", "--auto-approve")
	gate.Await(first)
	p.WritesNothing(func() {
		p.Fails("apply", "--auto-approve").Says("is locked by process", `"apply"`)
		p.Fails("destroy", "--auto-approve").Says("is locked by process")
		p.Run("state", "list").Says("gce_network.main")
		p.Run("plan")
	})
	gate.Release()
	first.Wait().Exits(0)
	p.Destroy()
}
