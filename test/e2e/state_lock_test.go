//go:build unix

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const shortLease = "SLIPWAY_LOCK_LEASE=2s"

// waitOutLease waits until the short lease has ended, allowing for Cloud Storage's clock having whole seconds.
func waitOutLease() { time.Sleep(3100 * time.Millisecond) }

func TestOneOfEightAppliesStartedAtOnceWrites(t *testing.T) {
	p := bucketProject(t)
	// Slowing the uploads lets several find the lock free, and the gate keeps the winner from finishing.
	p.Inject(cloud.Fault{Path: "^/upload/", Stall: 500 * time.Millisecond, Times: 8})
	gate := p.Hold(cloud.Fault{Method: "POST", Path: "/global/networks$"})
	ended := make(chan harness.Result, 8)
	for i := range cap(ended) {
		colleague := p.Neighbour()
		colleague.Spec(harness.Cluster, sharedState, rules(fmt.Sprint("web", i), 1))
		apply := colleague.Start("apply", "--auto-approve")
		go func() { ended <- apply.Wait() }()
	}
	for range 7 {
		(<-ended).Exits(1).Says("is locked by")
	}
	gate.Release()
	(<-ended).Exits(0)
	if made := p.Cloud.Inventory(""); len(made) != 2 {
		t.Errorf("the applies made %q", made)
	}
}

func TestNextRunProceedsOnceAKilledHoldersLeaseEnds(t *testing.T) {
	t.Parallel()
	p := bucketProject(t, sharedState, rules("web", 2))
	p.Env = append(p.Env, shortLease)
	apply, gate := startHeldApply(p)
	gate.Kill(apply)
	waitOutLease()
	p.Converge()
	p.Run("state", "history").Says("apply (unfinished)")
	p.Destroy()
}

func TestHolderPausedPastItsLeaseWritesNothingOnWaking(t *testing.T) {
	t.Parallel()
	p := bucketProject(t, sharedState, rules("old", 2))
	p.Env = append(p.Env, shortLease)
	sleeper, gate := startHeldApply(p)
	sleeper.Signal(syscall.SIGSTOP)
	waitOutLease()
	gate.Release()
	p.Edit(`"old"`, `"new"`)
	p.Apply()
	before := p.Run("state", "pull").Stdout

	sleeper.Signal(syscall.SIGCONT)
	sleeper.Wait().Exits(1).Says("lost its lock")
	if after := p.Run("state", "pull").Stdout; after != before {
		t.Errorf("the state went from\n%s\nto\n%s", before, after)
	}
	p.Destroy()
}

func TestForceUnlockEndsASharedLockByItsID(t *testing.T) {
	t.Parallel()
	p := bucketProject(t, sharedState, rules("web", 1))
	apply, gate := startHeldApply(p)
	gate.Kill(apply)
	refusal := p.Fails("apply", "--auto-approve")
	id := regexp.MustCompile(`slipway force-unlock ([-0-9a-f]+)`).FindStringSubmatch(refusal.Stderr)
	if id == nil {
		t.Fatal(refusal)
	}
	p.Fails("force-unlock").Says(id[1], "--force")
	p.Fails("force-unlock", "another").Says("nothing was unlocked")
	p.Run("force-unlock", id[1]).Says("Unlocked")
	p.Run("force-unlock", "--force").Says("not locked")
	p.Converge()
}

func TestForceUnlockLeavesALocalLockToItsProcess(t *testing.T) {
	t.Parallel()
	p := bucketProject(t, rules("web", 1))
	apply, _ := startHeldApply(p)
	p.Fails("force-unlock", "--force").Says("dies with its process", `running "apply"`)
	apply.Signal(os.Kill)
	apply.Wait()
	p.Run("force-unlock").Says("not locked", "dies with its process")
}

func TestRunsThatFailOrAreInterruptedUnlock(t *testing.T) {
	t.Parallel()
	p := bucketProject(t, sharedState, rules("web", 1))
	free := func() { t.Helper(); p.Run("force-unlock").Says("not locked") }
	p.Fails("apply").Says("--auto-approve")
	free()
	for _, method := range []string{"GET", "POST"} {
		remove := p.Inject(cloud.Fault{Method: method, Path: "^/compute/", Status: 403})
		p.Fails("apply", "--auto-approve").Says("403")
		remove()
		free()
	}
	apply, _ := startHeldApply(p)
	apply.Signal(os.Interrupt)
	apply.Await("Interrupt again")
	apply.Signal(os.Interrupt)
	apply.Wait().Exits(1)
	free()
}
