//go:build e2e && linux

package chaos

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/sandbox"
)

// killer picks the calls to kill runs at. It takes each call first before and then after, and from then on lets it
// pass.
type killer struct {
	calls *regexp.Regexp
	// sample, unless 0, is the most runs to kill. The seed then picks which calls to kill at.
	sample int
	salt   string

	taken        map[string]bool
	runs, points int
}

func newKiller(t *testing.T, sample int, calls string) *killer {
	k := &killer{
		calls: regexp.MustCompile(calls), sample: sample, salt: fmt.Sprint(*seed, t.Name()), taken: map[string]bool{},
	}
	t.Cleanup(func() { t.Logf("%d kills at %d points", k.runs, k.points) })
	return k
}

func (k *killer) choose(call string) moment {
	if !k.calls.MatchString(call) || k.sample > 0 && k.runs >= k.sample {
		return never
	}
	for _, when := range []moment{before, after} {
		point := string(when) + " " + call
		if !k.taken[point] && (k.sample == 0 || sha256.Sum256([]byte(k.salt + point))[0] < 24) {
			k.taken[point] = true
			return when
		}
	}
	return never
}

// kill runs slipway, and returns the trap that it died in. It returns nil for a run that met no call left to die at,
// and so has finished.
func (k *killer) kill(v *victim, args ...string) *trap {
	v.t.Helper()
	result, trap := v.run(k.choose, args...)
	if result.Code != -1 {
		finished(v.t, result)
		if k.runs == 0 && k.sample == 0 {
			v.t.Fatalf("no call matched %s:\n%s", k.calls, result)
		}
		return nil
	}
	k.runs, k.points = k.runs+1, k.points+len(trap.held)
	v.t.Log("killed", strings.Join(trap.held, "; "))
	return trap
}

const (
	googleCalls = `^(POST|PATCH|PUT|DELETE) `
	// Later writes of state need no kills of their own: each is just after one call to Google, or just before the next.
	stateCalls = `^state (lock|snapshot|unlock|pruning) #1$|^state changes #[12]$`
)

// stage is a spec and a command.
type stage struct {
	spec string
	args []string
}

// result is the spec that the cloud should then match.
func (s stage) result() string {
	if s.args[0] == "destroy" {
		return nothing
	}
	return s.spec
}

// killUnbooted kills a create, an update and a destroy at each call to Google. Each starts from a complete cluster, or
// from none, and is followed by one run that must finish.
func killUnbooted(t *testing.T, sample int) {
	want := applyUndisturbed(t)
	create, update := stage{original, applyUnbooted}, stage{edited, applyUnbooted}
	empty, remove := stage{emptied, apply}, stage{original, destroy}
	for _, b := range backends {
		for name, story := range map[string]struct {
			start        string
			killed, next stage
		}{
			"create, then the same":  {nothing, create, create},
			"create, then an edit":   {nothing, create, update},
			"create, then emptied":   {nothing, create, empty},
			"update, then the same":  {original, update, update},
			"update, then reverted":  {original, update, create},
			"update, then emptied":   {original, update, empty},
			"destroy, then the same": {original, remove, remove},
			"destroy, then an apply": {original, remove, create},
		} {
			t.Run(b.name+": "+name, func(t *testing.T) {
				t.Parallel()
				resumed, calls := strings.HasSuffix(name, "the same"), googleCalls
				if resumed {
					calls += "|" + stateCalls
				}
				k := newKiller(t, sample, calls)
				var v *victim
				for sample == 0 || k.runs < sample {
					if v == nil {
						if v = newVictim(t, b, sandbox.BootNone); story.start != nothing {
							v.use(story.start)
							finished(t, v.Try(applyUnbooted...))
						}
					}
					v.use(story.killed.spec)
					died := k.kill(v, story.killed.args...)
					if died == nil && sample == 0 {
						return
					} else if died == nil { // the seed spared every call
						v, k.salt = nil, k.salt+"+"
						continue
					}
					v.use(story.next.spec)
					result, next := v.run(at(never, ""), story.next.args...)
					finished(t, result)
					want.check(t, v.Project, story.next.result())
					for _, call := range next.delivered {
						if resumed && strings.Contains(call, " makes ") && slices.Contains(died.delivered, call) {
							t.Fatalf("both runs sent %s", call)
						}
					}
					if story.next.result() != story.start {
						v = nil
					}
				}
			})
		}
	}
}

func TestASampleOfKillsAtGooglesCalls(t *testing.T) {
	t.Parallel()
	killUnbooted(t, 1)
}
