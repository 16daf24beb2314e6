package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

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
	p := unbooted(t)
	loading := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { close(loading) }))
	defer server.Close()
	p.Spec(cluster("demo"), `control_plane { api_access = [] }`, `
		manifest "first" {
			url    = "`+server.URL+`"
			sha256 = "`+strings.Repeat("0", 64)+`"
		}`, `
		locals { many = flatten([for a in range(100) : range(100)]) }
		manifest "slow" {
			depends_on = [manifest.first]
			object     = { slow = [for n in local.many : contains(local.many, -1)] }
		}`)
	plan := p.Start("plan")
	select {
	case <-loading:
	case <-time.After(time.Minute):
		t.Fatal("the manifest was not asked for: ", plan.Wait())
	}
	plan.Signal(os.Interrupt)
	plan.Wait().Exits(1).Says("interrupted").Omits("steps")
}

func TestAKilledApplyLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	for _, collection := range []string{"networks", "subnetworks", "routers", "firewalls", "instances"} {
		killed := func(t *testing.T) *harness.Project {
			p := unbooted(t, webRule, bastion)
			gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/" + collection + "$"})
			apply := p.Start("apply", "--auto-approve")
			gate.Await(apply)
			apply.Signal(os.Kill)
			apply.Wait().Exits(-1)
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
	writesNothing(t, p, func() {
		p.Fails("apply", "--auto-approve").Says("is locked by process", `"apply"`)
		p.Fails("destroy", "--auto-approve").Says("is locked by process")
		p.Run("state", "list").Says("gce_network.main")
		p.Run("plan")
	})
	gate.Release()
	first.Wait().Exits(0)
	p.Destroy()
}
