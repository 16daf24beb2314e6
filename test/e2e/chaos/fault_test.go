//go:build e2e && linux

package chaos

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func inject(t *testing.T, p *harness.Project, text string) (remove func()) {
	t.Helper()
	fault, err := cloud.ParseFault(text)
	harness.Must(t, err)
	return p.Inject(fault)
}

// faultCounts counts the requests that met each kind of fault, and under "" those that met none.
func faultCounts(p *harness.Project) map[string]int {
	counts := map[string]int{}
	for _, request := range p.Cloud.Requests() {
		counts[request.Fault]++
	}
	return counts
}

// runLifecycle creates, updates and destroys an unbooted cluster. Each run must finish at the first attempt.
func runLifecycle(t *testing.T, p *harness.Project, b backend, want undisturbed) {
	for _, s := range []stage{{original, applyUnbooted}, {edited, applyUnbooted}, {edited, destroy}} {
		p.Spec(s.spec, b.block)
		finished(t, p.Try(s.args...))
		want.check(t, p, s.result())
	}
}

func TestAClusterLivesThroughPassingFaults(t *testing.T) {
	t.Parallel()
	want := applyUndisturbed(t)
	for _, b := range backends {
		t.Run(b.name+": a fifth of all requests", func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, harness.Options{Buckets: buckets})
			inject(t, p, fmt.Sprintf("transient,rate=20%%,for=300ms,seed=%d", *seed))
			runLifecycle(t, p, b, want)
			counts, all := faultCounts(p), len(p.Cloud.Requests())
			if t.Log(all, "requests met", counts); (all-counts[""])*100/all < 15 {
				t.Error("too few met a fault")
			}
		})
	}
	// These apply to so few requests that a random fifth might miss them all.
	t.Run("the rarer kinds", func(t *testing.T) {
		t.Parallel()
		p := harness.New(t, harness.Options{Buckets: buckets})
		faults := []string{
			"slow-iam,for=3s", "missing-zone,times=4", "412,rate=30%", "failed-operation,rate=30%",
			"empty-page,rate=30%", "short-page",
		}
		for _, fault := range faults {
			inject(t, p, fault)
		}
		runLifecycle(t, p, backends[1], want)
	})
}

func TestABootedClusterLivesThroughPassingFaults(t *testing.T) {
	t.Parallel()
	v := newBootedVictim(t, backends[0])
	inject(t, v.Project, fmt.Sprintf("transient,rate=20%%,for=300ms,seed=%d", *seed))
	// Some of these meet a group's own attempts to make a machine.
	inject(t, v.Project, "failed-operation,times=3,path=/instances$")
	for _, b := range []booted{{"one", "one", 1, []string{"kept=a"}}, {"one", "two", 2, []string{"kept=b"}}} {
		v.use(b.spec())
		v.Apply()
		b.check(v)
	}
	v.Destroy()
	t.Log(len(v.Cloud.Requests()), "requests met", faultCounts(v.Project))
}

func TestAnAccountThatIAMDoesNotShowYetIsNotLeftBehind(t *testing.T) {
	t.Parallel()
	v := newVictim(t, backends[0], sandbox.BootNone)
	v.use(original)
	inject(t, v.Project, "slow-iam,for=10s")
	v.run(at(after, "/serviceAccounts makes"), applyUnbooted...)
	v.Destroy().Says("gce_service_account.worker")
}

func TestALastingFaultNamesTheResourceTheCauseAndWhatToDo(t *testing.T) {
	t.Parallel()
	want := applyUndisturbed(t)
	const rule, machine, outage = "gce_firewall.", "gce_instance.bastion", "status.cloud.google.com"
	for _, c := range []struct {
		fault string
		stage stage
		says  []string
	}{
		{
			"rate-limit,path=/firewalls/demo-web", stage{edited, applyUnbooted},
			[]string{rule + "web", "403 rateLimitExceeded", "--parallelism"},
		},
		{"429,path=:addVersion", stage{edited, applyUnbooted}, []string{"pki_certificate.ci", "429", "--parallelism"}},
		{"5xx,path=/operations/", stage{edited, applyUnbooted}, []string{rule + "web", "backendError", outage}},
		{
			"5xx,path=^/upload/", stage{edited, applyUnbooted},
			[]string{"cannot lock the state in gs://team", "backendError", outage},
		},
		{
			"reset,path=/firewalls", stage{edited, applyUnbooted},
			[]string{"could not read " + rule, "connection reset", outage},
		},
		{"lost-reply,path=/instances$", stage{edited, applyUnbooted}, []string{machine, "EOF", outage}},
		{
			"cut-reply,path=/secrets$", stage{edited, applyUnbooted},
			[]string{"could not read gce_secret.", "unexpected EOF", outage},
		},
		{
			"stall,for=1h,path=/firewalls$", stage{edited, applyUnbooted},
			[]string{"could not read " + rule, "Timeout", outage},
		},
		{
			"empty-page,path=/firewalls$", stage{edited, applyUnbooted},
			[]string{"could not read " + rule, "only empty pages", outage},
		},
		{
			"missing-zone", stage{original, destroy},
			[]string{"the list is incomplete", "lacks us-central1-a", "once the zone is back"},
		},
		{
			"412,path=/setLabels$", stage{edited, applyUnbooted},
			[]string{"gce_instance.tool", "412", "keeps changing it"},
		},
		{
			"failed-operation,path=/demo-old$", stage{edited, applyUnbooted},
			[]string{rule + "old", "INTERNAL_ERROR", outage},
		},
		{
			"quota,path=/addresses$", stage{edited, applyUnbooted},
			[]string{"gce_address.nat", "QUOTA_EXCEEDED", "raise the quota"},
		},
		{"stock-out", stage{edited, applyUnbooted}, []string{machine, "ZONE_RESOURCE_POOL_EXHAUSTED", "another zone"}},
		{
			"slow-iam,for=30s", stage{original, applyUnbooted},
			[]string{"gce_iam_member.", "does not exist", "can take minutes"},
		},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Parallel()
			p, state := harness.New(t, harness.Options{Buckets: buckets}), ""
			if strings.Contains(c.fault, "upload") {
				state = backends[1].block
			}
			if p.Spec(original, state); !strings.HasPrefix(c.fault, "slow-iam") {
				finished(t, p.Try(applyUnbooted...))
			}
			p.Spec(c.stage.spec, state)
			mend, hasty := inject(t, p, c.fault), p.With(t)
			hasty.Env, hasty.Timeout = append(hasty.Env, "SLIPWAY_RETRY_FOR=3s"), time.Minute
			hasty.Fails(c.stage.args...).Says(c.says...)
			mend()
			finished(t, p.Try(c.stage.args...))
			want.check(t, p, c.stage.result())
		})
	}
}
