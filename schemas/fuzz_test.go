package schemas_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
)

// FuzzAddress holds that an address with any key, and whatever parses as one, is read back as it is written.
func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"gce_firewall.web", `a.b.c["d/e"]`, "a.b[c]", "a.b[`c`]", `a.b[""]`, `"]["`, "é\n\x00\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		addresses := []schemas.Address{{Type: "a", Name: "b.c", Key: text}}
		if parsed, err := schemas.ParseAddress(text); err == nil {
			addresses = append(addresses, parsed)
		}
		for _, want := range addresses {
			if got, err := schemas.ParseAddress(want.String()); err != nil || got != want {
				t.Errorf("%#v is read back as %#v (%v)", want, got, err)
			}
		}
	})
}

// FuzzPlaceholders holds that the text around a placeholder, its key and its value all stay text.
func FuzzPlaceholders(f *testing.F) {
	f.Add("<a> ${b} %s", `k "] @id`, "10.0.0.1")
	f.Add("", "\x00>", "\x00<#0\x00>")
	f.Add("\x00<\x00>\x00<@ \x00>\x00<", "", "")
	f.Fuzz(func(t *testing.T, around, key, value string) {
		address := schemas.Address{Type: "a", Name: "b", Key: key}
		resolver := schemas.Resolver{Lookup: func(a schemas.Address, attr string) schemas.Value {
			if a != address || attr != "ip" {
				return schemas.Unknown{}
			}
			return value
		}}
		text := around + schemas.Ref(address, "ip") + around
		got, err := resolver.Resolve(text)
		if strings.Contains(around, "\x00") {
			return // a spec refuses such text, so it only must not panic
		}
		var seen []schemas.Address
		resolver.Formulas.References(text, func(a schemas.Address, _ string) { seen = append(seen, a) })
		if err != nil || got != around+value+around || len(seen) != 1 || seen[0] != address {
			t.Errorf("%q gives %q (%v), and refers to %v", text, got, err, seen)
		}
	})
}
