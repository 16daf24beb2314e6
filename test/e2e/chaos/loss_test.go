//go:build e2e && linux

package chaos

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

// lossModel is a random spec of what can be lost: a control plane's keys, and machines with their disks.
type lossModel struct {
	zones    []string
	machines map[string]machineModel // by name in Google
}

type machineModel struct {
	label, setting string
	protected      bool
}

func (h lossModel) edit(t *rapid.T) lossModel {
	h.machines = maps.Clone(h.machines)
	for range rapid.IntRange(1, 3).Draw(t, "changes") {
		name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "machine")
		m, exists := h.machines[name]
		switch change := rapid.SampledFrom(strings.Fields("set protect relabel zones remove")).Draw(t, "change"); {
		case !exists:
			m.label = name
		case change == "set":
			m.setting = rapid.SampledFrom([]string{
				"", "disk_size = 10", "disk_size = 40", `zone = "us-central1-b"`, `disk_type = "pd-ssd"`,
			}).Draw(t, "setting")
		case change == "protect":
			m.protected = true
		case change == "relabel":
			m.label += "x"
		case change == "zones":
			h.zones = rapid.Permutation([]string{"us-central1-a", "us-central1-b", "us-central1-c"}).Draw(t, "zones")
		default:
			delete(h.machines, name)
			continue
		}
		h.machines[name] = m
	}
	return h
}

func (h lossModel) spec() string {
	text := fmt.Sprintf(`cluster "demo" {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["%s"]
  kubernetes_version = "1.34.3"
}
control_plane { api_access = [] }
`, strings.Join(h.zones, `", "`))
	for _, name := range slices.Sorted(maps.Keys(h.machines)) {
		m := h.machines[name]
		text += fmt.Sprintf("instance %q {\nname = %q\n%s\nlifecycle { prevent_destroy = %t }\n}\n", m.label, name,
			m.setting, m.protected)
	}
	return text
}

// disksAndKeys returns each disk's id, and each key's newest version, by their paths.
func disksAndKeys(p *harness.Project) map[string]string {
	found := map[string]string{}
	for _, line := range p.Cloud.Inventory("") {
		switch name := path.Base(line); {
		case path.Base(path.Dir(line)) == "disks":
			found[line] = harness.Get[struct{ ID string }](p, "/compute/v1/"+line).ID
		case slices.Contains([]string{
			"demo--ca", "demo--etcd-ca", "demo--front-proxy-ca", "demo--service-account", "demo--encryption",
		}, name):
			found[line] = harness.Get[struct{ Name string }](p, "/v1/"+line+"/versions/latest").Name
		}
	}
	return found
}

func TestRandomEditsWithOldOrLostStateLoseNothingUnasked(t *testing.T) {
	seeded(t)
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		p := harness.New(t, harness.Options{})
		h := lossModel{[]string{"us-central1-a"}, map[string]machineModel{"a": {label: "a"}}}
		unflagged := []string{"apply", "--auto-approve", "--boot-timeout=1ms"}
		p.Spec(h.spec())
		finished(t, p.Try(unflagged...))
		copies := []func(){p.LoseState}
		for range rapid.IntRange(3, 6).Draw(rt, "edits") {
			copies = append(copies, p.BackUpState())
			if rapid.Bool().Draw(rt, "spoil state") {
				copies[rapid.IntRange(0, len(copies)-1).Draw(rt, "copy")]()
			}
			for _, line := range p.Cloud.Inventory("") {
				if strings.HasSuffix(line, "/disks/a") && rapid.Bool().Draw(rt, "grow a disk") {
					p.TryREST(http.MethodPost, "/compute/v1/"+line+"/resize", `{"sizeGb": "60"}`)
				}
			}
			h = h.edit(rt)
			p.Spec(h.spec())
			rt.Log(h.spec())
			before, command := disksAndKeys(p), unflagged
			if slices.ContainsFunc(slices.Collect(maps.Keys(before)), func(line string) bool {
				return h.machines[path.Base(line)].protected
			}) {
				command = rapid.SampledFrom([][]string{unflagged, destroy}).Draw(rt, "command")
			}
			result := p.Try(command...)
			if strings.Contains(result.Stderr, "slipway state recover") {
				if result = p.Try("state", "recover"); result.Code != 0 {
					rt.Fatalf("the advice fails: %s", result)
				}
				if result = p.Try(command...); strings.Contains(result.Stderr, "slipway state recover") {
					rt.Fatalf("the advice does not help: %s", result)
				}
			}
			after := disksAndKeys(p)
			for line, id := range before {
				_, declared := h.machines[path.Base(line)]
				if (declared || strings.Contains(line, "/demo--")) && after[line] != id {
					rt.Fatalf("%s was %s, and is now %q, after %s", line, id, after[line], result)
				}
			}
		}
	})
}
