package schemas_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
)

// FuzzAddress holds that an address with any key, and whatever parses as one, is read back as it is written.
func FuzzAddress(f *testing.F) {
	for _, seed := range []string{
		"gce_firewall.web", `a.b.c["d/e"]`, "a.b[c]", "a.b[`c`]", `a.b[""]`, `"]["`, "é\n\x00\xff",
	} {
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
		lookup := func(ref schemas.Ref) schemas.Value {
			a, attr := ref.Address, ref.Attr
			if a != address || attr != "ip" {
				return schemas.Unknown{}
			}
			return schemas.String(value)
		}
		text := schemas.Formulas{}.Link(
			schemas.String(around + schemas.Ref{Address: address, Attr: "ip"}.Placeholder() + around))
		got, err := schemas.Resolve(text, lookup)
		if strings.Contains(around, "\x00") {
			return // a spec refuses such text, so it only must not panic
		}
		var seen []schemas.Address
		schemas.References(text, func(ref schemas.Ref) { seen = append(seen, ref.Address) })
		if err != nil || got != schemas.String(around+value+around) || len(seen) != 1 || seen[0] != address {
			t.Errorf("%q gives %q (%v), and refers to %v", text, got, err, seen)
		}
	})
}
