package schemas_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var ip = schemas.Ref{Address: schemas.Address{Type: "t", Name: "n"}, Attr: "ip"}

func TestExpressions(t *testing.T) {
	formulas := schemas.Formulas{}
	bracket := func(in []string) (schemas.Value, error) { return schemas.String("<" + in[0] + ">"), nil }
	inputs := []string{ip.Placeholder()}
	previewed := formulas.Add(schemas.Formula{Inputs: inputs, Compute: bracket, Previews: true})
	opaque := formulas.Add(schemas.Formula{Inputs: inputs, Compute: bracket})
	formulas.Define("url", "https://"+ip.Placeholder())
	known := func(parts ...string) schemas.Value { return schemas.Unknown{Known: parts} }
	for _, c := range []struct {
		text     string
		ip, want schemas.Value
	}{
		{ip.Placeholder(), schemas.Int(7), schemas.Int(7)},
		{ip.Placeholder(), nil, schemas.String("")},
		{schemas.Symbol("url"), schemas.String("a"), schemas.String("https://a")},
		{schemas.Symbol("url") + "/", schemas.Unknown{}, known("https://", "/")},
		{previewed, schemas.Unknown{}, known("<", ">")},
		{opaque, schemas.Unknown{}, schemas.Unknown{}},
		{opaque, schemas.String("a"), schemas.String("<a>")},
		// The display text is ordinary text, beside a gap and as a value.
		{schemas.UnknownText + ip.Placeholder(), schemas.Unknown{}, known(schemas.UnknownText, "")},
		{previewed, schemas.String(schemas.UnknownText), schemas.String("<" + schemas.UnknownText + ">")},
	} {
		linked := formulas.Link(schemas.String(c.text))
		got, err := schemas.Resolve(linked, func(schemas.Ref) schemas.Value { return c.ip })
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%q with %v gives %#v, %v", c.text, c.ip, got, err)
		}
		var refs []schemas.Ref
		schemas.References(linked, func(ref schemas.Ref) { refs = append(refs, ref) })
		if !slices.Equal(refs, []schemas.Ref{ip}) {
			t.Errorf("%q refers to %v", c.text, refs)
		}
	}
	secret := func(schemas.Ref) schemas.Value { return schemas.NewSecret(schemas.String("hunter2")) }
	for _, text := range []string{opaque, schemas.Symbol("undefined")} {
		if got, err := schemas.Resolve(formulas.Link(schemas.String(text)), secret); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestADigestChangesWithTheExpressionAndItsPlace(t *testing.T) {
	digest := func(key, samples string) string {
		formulas := schemas.Formulas{}
		late := formulas.Add(schemas.Formula{Sketch: func() schemas.Sketch { return schemas.Sketch{Samples: samples} }})
		return schemas.Digest(formulas.Link(schemas.Map{key: schemas.Strings("at " + late)}))
	}
	if d := digest("a", "x"); d == "" || d == digest("a", "y") || d == digest("b", "x") || schemas.Digest(ip) != "" {
		t.Error("different expressions have one digest")
	}
}

func TestAnIDIsUnknownOnlyIfPartOfItIs(t *testing.T) {
	const prefix = "projects/p/global/firewalls/"
	for _, c := range []struct {
		attrs schemas.Attrs
		id    string
	}{
		{schemas.Attrs{"name": schemas.String("a"), "description": schemas.Unknown{}}, prefix + "a"},
		{schemas.Attrs{"name": schemas.Unknown{Known: []string{"a-", ""}}}, ""},
		{schemas.Attrs{"name": schemas.String(schemas.UnknownText)}, prefix + schemas.UnknownText},
	} {
		if id, err := kinds.FirewallKind.ID("p", c.attrs); err != nil || id != c.id {
			t.Errorf("%v has the ID %q, %v", c.attrs, id, err)
		}
	}
	if _, err := kinds.FirewallKind.ID("p", schemas.Attrs{"name": schemas.List{}}); err == nil {
		t.Error("a list passes for a name")
	}
}

func TestValuesSurviveJSONAndKubernetesForm(t *testing.T) {
	const text = `{"a":{"items":[{"n":9007199254740993},"x",1.5,null],"on":true}}`
	value, err := schemas.ParseJSON([]byte(text))
	m, _ := value.(schemas.Map)
	written, _ := json.Marshal(schemas.FromUnstructured(m.Unstructured()))
	if err != nil || string(written) != text {
		t.Errorf("got %s, %v", written, err)
	}
	if m.Map("a").Items("items")[0].Int("n") != 1<<53+1 || !m.Bool("a", "on") || m.Text("a", "on", "deeper") != "" ||
		!slices.Equal(m.Texts("a", "items"), []string{"x"}) {
		t.Error("a getter is wrong")
	}
	if !schemas.Equal(schemas.List{schemas.Int(2), value}, schemas.List{schemas.Float(2), m}) ||
		schemas.Equal(schemas.Unknown{}, schemas.Unknown{}) {
		t.Error("Equal is wrong")
	}
}

func TestACascadeGrowsOnlyByWhatSomeoneWouldMiss(t *testing.T) {
	shown := schemas.Cascade{Casualties: []schemas.Casualty{{ID: "shown", Origin: schemas.Foreign}}}
	now := schemas.Cascade{Casualties: append(shown.Casualties,
		schemas.Casualty{ID: "pod", Origin: schemas.Derived}, schemas.Casualty{ID: "ours", Origin: schemas.Managed},
		schemas.Casualty{ID: "claim", Origin: schemas.Derived, Data: true})}
	if got := now.Beyond(shown); !slices.Equal(got, []string{"ours", "claim"}) {
		t.Errorf("got %q", got)
	}
	if shown.Unread = "403"; !slices.Equal(now.Beyond(shown), []string{"ours"}) {
		t.Errorf("after an incomplete look, got %q", now.Beyond(shown))
	}
}
