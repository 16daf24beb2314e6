package manifests

import (
	"cmp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

func TestMarkFields(t *testing.T) {
	// A renderer may work in any way. This one replaces A, B and PW in a text.
	const pw = "real"
	for _, c := range []struct{ name, text, pw, plan, applyA, final string }{
		{name: "no inputs", text: "a: 1", plan: "[map[a:1]]"},
		{
			name: "each field waits for its own symbols", text: "a: A\nb: [x, B]\nc: A-B",
			plan: "[map[a:late(A) b:[x late(B)] c:late(A B)]]", applyA: "x", final: "[map[a:x b:[x b9] c:x-b9]]",
		},
		{
			name: "a late key makes its map late", text: "a: {A: 1}\nb: 2",
			plan: "[map[a:late(A) b:2]]", applyA: "x", final: "[map[a:map[x:1] b:2]]",
		},
		{
			name: "apply may not change a known field", text: "a: A\nb: 1",
			plan: "[map[a:late(A) b:1]]", applyA: "x\nc: 2", final: "showed as known",
		},
		{name: "a late value that changes no field", text: "a: 1 # A", plan: errLateStructure.Error()},
		{
			name: "a secret field", text: "a: PW\nb: [1, x-PW]", pw: pw,
			plan: "[map[a:secret(real) b:[1 secret(x-real)]]]",
		},
		{
			name: "a late secret", text: "a: PW@A", pw: pw, plan: "[map[a:secret(late(A))]]", applyA: "x",
			final: "real@x",
		},
		{
			name: "a secret that adds keys hides its map", text: "a:\n  b: PW\nc: 1", pw: "1\n  real: 2",
			plan: "[map[a:secret(map[b:1 real:2]) c:1]]",
		},
		{name: "a secret that adds a document", text: "a: PW", pw: "1\n---\nb: 2", plan: errSensitiveStructure.Error()},
	} {
		t.Run(c.name, func(t *testing.T) {
			formulas := schemas.Formulas{}
			r := renderer{samples: [2]map[string]string{{}, {}}, sensitive: c.pw != ""}
			for _, symbol := range []string{"A", "B"} {
				if strings.Contains(c.text, symbol) {
					lower := strings.ToLower(symbol)
					r.samples[0][symbol], r.samples[1][symbol] = lower+"0", lower+"1"
				}
			}
			r.render = func(known map[string]string, fakeSecret string) (schemas.List, error) {
				inputs := strings.NewReplacer("A", known["A"], "B", known["B"], "PW", cmp.Or(fakeSecret, c.pw))
				return newParser().parse(inputs.Replace(c.text)).values(), nil
			}
			r.postpone = func(symbols []string, compute lang.Compute) string {
				return formulas.Add(schemas.Formula{Inputs: symbols, Compute: func([]string) (schemas.Value, error) {
					return compute(map[string]string{"A": c.applyA, "B": "b9"})
				}})
			}
			docs, _ := r.render(r.samples[0], "")
			marked, err := markFields(docs, r)
			if err != nil {
				same(t, err.Error(), c.plan)
				return
			}
			same(t, show(formulas, marked), c.plan)
			if got := applied(formulas, marked, nil); !strings.Contains(got, c.final) {
				t.Errorf("apply gives %s, want %s", got, c.final)
			}
		})
	}
}
