//go:build e2e && linux

package chaos

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
)

// stories is how many series of edits are tried, unless -rapid.checks says.
var stories = 10

// seeded makes rapid follow -seed. Call it before t.Parallel.
func seeded(t *testing.T) {
	defaults := map[string]string{
		"rapid.seed": fmt.Sprint(*seed), "rapid.checks": fmt.Sprint(stories), "rapid.nofailfile": "true",
	}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for name, value := range defaults {
		harness.Must(t, flag.Set(name, value))
	}
}

func TestRandomEditsConvergeInOrderAndAsPlanned(t *testing.T) {
	seeded(t)
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		s := story{T: rt, victim: newVictim(t, backends[0], sandbox.BootNone)}
		var old model
		for range rapid.IntRange(3, 6).Draw(rt, "edits") {
			next := old.edit(rt)
			s.victim.use(next.spec())
			rt.Log(next.spec())
			plan, writes := s.apply()
			s.didAsPlanned(plan, writes)
			s.keptOrder(old, next, writes)
			s.holds(next)
			if again := s.run("plan", "--format=json").Plan(); len(again.Changes)+len(again.Drift) > 0 {
				rt.Fatalf("the next plan has %q, and %d drifted", again.Summary(), len(again.Drift))
			}
			old = next
		}
		_, writes := s.apply("--destroy")
		s.keptOrder(old, model{}, writes)
		if left := s.victim.Cloud.Inventory(""); len(left) > 0 {
			rt.Fatalf("destroy left %q", left)
		}
	})
}

// story is one series of edits. It reports failures to rapid, which then looks for a shorter series that fails.
type story struct {
	*rapid.T
	victim *victim
}

// write is a call: its verb is create, delete or update, and its object COLLECTION/NAME.
type write struct{ verb, object string }

var objectOf = regexp.MustCompile(`/(?:global|(?:regions|zones)/[^/]+)/(\w+)(?:/| makes )([^/ ]+)`)

func objectIn(text string) string {
	match := objectOf.FindStringSubmatch(text)
	if match == nil {
		return text
	}
	if match[1] == "disks" { // which here are all boot disks
		match[1] = "instances"
	}
	return match[1] + "/" + match[2]
}

func (s story) run(args ...string) harness.Result {
	result := s.victim.Try(args...)
	if result.Code != 0 {
		s.Fatalf("%s", result)
	}
	return result
}

func (s story) apply(args ...string) (plan harness.Plan, writes []write) {
	plan = s.run(append([]string{"plan", "--format=json", "--out=plan.json"}, args...)...).Plan()
	result, trap := s.victim.run(at(never, ""), "apply", "plan.json", "--allow-data-loss")
	if result.Code != 0 {
		s.Fatalf("%s", result)
	}
	for _, call := range trap.delivered {
		w := write{"update", objectIn(call)}
		if strings.HasPrefix(call, "DELETE ") {
			w.verb = "delete"
		} else if strings.Contains(call, "s makes ") {
			w.verb = "create"
		}
		writes = append(writes, w)
	}
	s.Logf("planned %q, and sent %v", plan.Summary(), writes)
	return plan, writes
}

func (s story) didAsPlanned(plan harness.Plan, writes []write) {
	var state struct {
		Records []struct {
			Address, ID string
			Attributes  map[string]any
		}
	}
	if err := json.Unmarshal([]byte(s.run("state", "pull").Stdout), &state); err != nil {
		s.Fatal(err)
	}
	for _, record := range state.Records {
		record.Attributes["id"] = record.ID
		for name, value := range plan.Changes[record.Address].After {
			if !hasPlannedParts(value, record.Attributes[name]) {
				s.Fatalf("%s has the %s %v, and the plan said %v", record.Address, name, record.Attributes[name], value)
			}
		}
	}

	var planned []write
	for _, change := range plan.Changes {
		for verb := range strings.SplitSeq(change.Action, ",") {
			attrs := change.After
			if verb == "delete" {
				attrs = change.Before
			}
			if change.Type != "gce_image" {
				planned = append(planned, write{verb, objectIn(fmt.Sprint(attrs["id"]))})
			}
		}
	}
	for _, w := range writes {
		i := slices.Index(planned, w)
		if i < 0 {
			s.Fatalf("the plan did not say to %s %s", w.verb, w.object)
		}
		if w.verb != "update" { // which may take any number of calls
			planned = slices.Delete(planned, i, i+1)
		}
	}
	for _, w := range planned {
		if w.verb != "update" {
			s.Fatalf("the apply did not %s %s", w.verb, w.object)
		}
	}
}

// hasPlannedParts reports whether a value has all that a plan knew of it. A plan leaves what it does not know out, or
// null.
func hasPlannedParts(planned, actual any) bool {
	switch planned := planned.(type) {
	case nil:
		return true
	case map[string]any:
		have, _ := actual.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(planned)), func(key string) bool {
			return !hasPlannedParts(planned[key], have[key])
		})
	case []any:
		have, _ := actual.([]any)
		return slices.EqualFunc(planned, have, hasPlannedParts)
	}
	return reflect.DeepEqual(planned, actual)
}

// keptOrder checks that an object is made or changed after what it uses, and deleted for good before what it uses.
func (s story) keptOrder(old, next model, writes []write) {
	for i, early := range writes {
		for _, late := range writes[i+1:] {
			switch {
			case early.verb != "delete" && late.verb != "delete" && next.needs(early.object, late.object):
				s.Fatalf("%s was written before %s, which it needs", early.object, late.object)
			case early.verb == "delete" && late.verb == "delete" && old.directly(late.object, early.object) &&
				!next.replaces(old, early.object) && !next.replaces(old, late.object):
				s.Fatalf("%s was deleted before %s, which needs it", early.object, late.object)
			}
		}
	}
}

func (m model) maker(object string) (block, bool) {
	i := slices.IndexFunc(m.blocks, func(b block) bool { return slices.Contains(b.objects(), object) })
	if i < 0 {
		return block{}, false
	}
	return m.blocks[i], true
}

func (m model) needs(user, used string) bool {
	b, _ := m.maker(user)
	return slices.ContainsFunc(m.uses(b), func(b block) bool { return slices.Contains(b.objects(), used) })
}

func (m model) directly(user, used string) bool {
	b, _ := m.maker(user)
	other, made := m.maker(used)
	return made && (b.addressOf == other.label || slices.Contains(b.dependsOn, other.label))
}

// replaces reports whether an object of the old model has a successor, by its name or by its block.
func (m model) replaces(old model, object string) bool {
	b, _ := old.maker(object)
	_, named := m.maker(object)
	return named || m.find(b.label) >= 0
}

// holds compares the model with the cloud itself.
func (s story) holds(m model) {
	var want, have []string
	addresses := map[string]string{"": "192.0.2.1"}
	paths := map[string]string{}
	for _, line := range s.victim.Cloud.Inventory("") {
		if collection := path.Base(path.Dir(line)); collection == "firewalls" || collection == "instances" {
			have, paths[objectIn(line)] = append(have, objectIn(line)), "/compute/v1/"+line
		}
	}
	for _, b := range m.blocks {
		want = append(want, b.objects()...)
	}
	if slices.Sort(want); !slices.Equal(want, slices.Sorted(slices.Values(have))) {
		s.Fatalf("the cloud has %q, not %q", have, want)
	}
	for _, b := range m.blocks {
		for _, object := range b.objects() {
			live := harness.Get[struct {
				Priority          int
				MachineType       string
				SourceRanges      []string
				NetworkInterfaces []struct{ NetworkIP string }
				Metadata          struct{ Items []struct{ Key, Value string } }
			}](s.victim.Project, paths[object])
			setting, peer := fmt.Sprint(live.Priority), strings.TrimSuffix(strings.Join(live.SourceRanges, " "), "/32")
			if b.kind == "instance" {
				setting, addresses[b.label] = `"`+path.Base(live.MachineType)+`"`, live.NetworkInterfaces[0].NetworkIP
				for _, item := range live.Metadata.Items {
					if item.Key == "peer" {
						peer = item.Value
					}
				}
			}
			first := settings[b.kind][0]
			if setting != cmp.Or(b.settings[first[0]], first[1]) || peer != addresses[b.addressOf] {
				s.Fatalf("%s has the %s %s and the address %s", object, first[0], setting, peer)
			}
		}
	}
}
