//go:build e2e && linux

package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// model is a random spec. A block uses only blocks that come before it.
type model struct {
	network string
	blocks  []block
}

type block struct {
	kind, label string
	name        string // in Google, if it is not the default
	keys        []string
	settings    map[string]string
	dependsOn   []string // labels
	addressOf   string   // the label of an instance
}

var (
	networks = []string{
		"", `nat_address_count = 1`, `node_cidr = "10.40.0.0/16"`, `node_cidr = "10.50.0.0/24"`, `name = "other"`,
	}
	// settings are, for each kind, attributes and their values. Between them they update, restart and replace.
	settings = map[string][][]string{
		"firewall": {
			{"priority", "1000", "0", "7"}, {"disabled", "false", "true"}, {"description", `""`, `"two\nlines"`},
			{"target_tags", "null", `["b", "a"]`},
		},
		"instance": {
			{"machine_type", `"e2-small"`, `"e2-medium"`}, {"zone", `"us-central1-a"`, `"us-central1-b"`},
			{"disk_size", "20", "30"},
			{"public_ip", "false", "true"}, {"labels", "{}", `{ team = "a" }`}, {"tags", "[]", `["a"]`},
		},
	}
)

func (m model) find(label string) int {
	return slices.IndexFunc(m.blocks, func(b block) bool { return b.label == label })
}

// edit returns the model after a few random changes.
func (m model) edit(t *rapid.T) model {
	m.blocks = slices.Clone(m.blocks)
	for range rapid.IntRange(1, 5).Draw(t, "changes") {
		label := rapid.SampledFrom(strings.Fields("a b c d e f")).Draw(t, "label")
		i := m.find(label)
		if i < 0 {
			m.blocks = append(m.blocks,
				block{kind: rapid.SampledFrom([]string{"instance", "firewall"}).Draw(t, "kind"), label: label})
			m.link(t, len(m.blocks)-1)
			continue
		}
		changes := strings.Fields("set remove link network rename keys reverse")
		switch b := &m.blocks[i]; rapid.SampledFrom(changes).Draw(t, "change") {
		case "set":
			b.settings = map[string]string{}
			for _, setting := range settings[b.kind] {
				b.settings[setting[0]] = rapid.SampledFrom(setting[1:]).Draw(t, setting[0])
			}
		case "remove":
			m.blocks = slices.Delete(m.blocks, i, i+1)
		case "link":
			m.link(t, i)
		case "network":
			m.network = rapid.SampledFrom(networks).Draw(t, "network")
		case "rename": // names are few, so that one block can take over another's
			name := rapid.SampledFrom([]string{"x", "y", ""}).Draw(t, "name")
			for j := range m.blocks {
				if m.blocks[j].name == name {
					m.blocks[j].name = ""
				}
			}
			b.name, b.keys = name, nil
		case "keys":
			if b.kind == "firewall" {
				b.name, b.keys = "", rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"k", "l", "m"}), 0, 3, rapid.ID).
					Draw(t, "keys")
			}
		case "reverse":
			slices.Reverse(m.blocks)
		}
	}
	for i := range m.blocks {
		b := &m.blocks[i]
		b.dependsOn = slices.DeleteFunc(slices.Clone(b.dependsOn), func(label string) bool {
			return m.find(label) < 0 || m.find(label) >= i
		})
		if j := m.find(b.addressOf); j < 0 || j >= i || m.blocks[j].kind != "instance" {
			b.addressOf = ""
		}
	}
	return m
}

func (m model) link(t *rapid.T, i int) {
	b := &m.blocks[i]
	b.dependsOn, b.addressOf = nil, ""
	for _, earlier := range m.blocks[:i] {
		switch rapid.SampledFrom([]string{"depends_on", "reference", "none"}).Draw(t, "link") {
		case "depends_on":
			b.dependsOn = append(b.dependsOn, earlier.label)
		case "reference":
			b.addressOf = earlier.label
		}
	}
}

// uses returns the blocks that a block must come after, directly or not.
func (m model) uses(b block) (used []block) {
	for _, label := range append([]string{b.addressOf}, b.dependsOn...) {
		if i := m.find(label); i >= 0 {
			used = append(append(used, m.blocks[i]), m.uses(m.blocks[i])...)
		}
	}
	return used
}

// objects returns what the block makes, as COLLECTION/NAME.
func (b block) objects() (objects []string) {
	name := b.kind + "s/" + cmp.Or(b.name, "demo-"+b.label)
	for _, key := range b.keys {
		objects = append(objects, name+"-"+key)
	}
	if objects == nil {
		return []string{name}
	}
	return objects
}

func (m model) spec() string {
	lines := []string{emptied, "network {", m.network, "}"}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, b := range m.blocks {
		add("%s %q {", b.kind, b.label)
		if b.name != "" {
			add("name = %q", b.name)
		}
		if len(b.keys) > 0 {
			add(`for_each = toset(["%s"])`, strings.Join(b.keys, `", "`))
		}
		for _, setting := range settings[b.kind] {
			add("%s = %s", setting[0], cmp.Or(b.settings[setting[0]], setting[1]))
		}
		var used []string
		for _, label := range b.dependsOn {
			used = append(used, m.blocks[m.find(label)].kind+"."+label)
		}
		add("depends_on = [%s]", strings.Join(used, ", "))
		address := `"192.0.2.1"`
		if b.addressOf != "" {
			address = "instance." + b.addressOf + ".internal_ip"
		}
		if b.kind == "firewall" {
			add("source_ranges = [%s]\nallow { protocol = \"tcp\" }\n}", address)
		} else {
			add("metadata = { peer = %s }\n}", address)
		}
	}
	return strings.Join(lines, "\n")
}
