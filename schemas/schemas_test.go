package schemas_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestAddressesSurviveBeingWritten(t *testing.T) {
	for _, want := range []schemas.Address{
		{Type: "gce_firewall", Name: "web"},
		{Type: "gce_instance", Name: "cluster.control_plane", Key: "0"},
		{Type: "kubernetes_object", Name: "x", Key: "Role/a/b:c[\"d\"]\n"},
	} {
		if got, err := schemas.ParseAddress(want.String()); err != nil || got != want {
			t.Errorf("%s came back as %v, %v", want, got, err)
		}
	}
	for _, text := range []string{"", "web", "gce_firewall.", "gce_firewall.web[", "gce_firewall.web[]"} {
		if _, err := schemas.ParseAddress(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestASecretIsNeverPrintedButStillCompares(t *testing.T) {
	attrs := schemas.Attrs{
		"data": schemas.Map{"key": schemas.NewSecret(schemas.String("hunter2"))}, "big": schemas.Int(1<<53 + 1),
	}
	data, err := json.Marshal(attrs)
	if text := fmt.Sprintf("%s %v %+v %#v", data, attrs, attrs, attrs); err != nil ||
		strings.Contains(text, "hunter2") {
		t.Fatalf("%s, %v", text, err)
	}
	var stored schemas.Attrs
	if err := json.Unmarshal(data, &stored); err != nil || stored["big"] != attrs["big"] {
		t.Errorf("read back %v, %v", stored, err)
	}
	if schemas.Equal(schemas.NewSecret(schemas.String("a")), schemas.NewSecret(schemas.String("b"))) ||
		schemas.Equal(schemas.Secret{}, schemas.String("a")) {
		t.Error("different values compare equal")
	}
}

func TestASecretWithALateValueShowsNoPreview(t *testing.T) {
	ref := schemas.Ref{Address: schemas.Address{Type: "t", Name: "n"}, Attr: "address"}
	late := schemas.Formulas{}.Link(schemas.NewSecret(schemas.String("hunter2@" + ref.Placeholder())))
	for _, c := range []struct{ address, want schemas.Value }{
		{schemas.Unknown{Known: []string{"10.", ""}}, schemas.Unknown{}},
		{schemas.String("10.0.0.1"), schemas.String("hunter2@10.0.0.1")},
	} {
		got, err := schemas.Resolve(late, func(schemas.Ref) schemas.Value { return c.address })
		if err != nil || !reflect.DeepEqual(schemas.Reveal(got), c.want) ||
			strings.Contains(fmt.Sprint(got), "hunter2") {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestAConfigSurvivesEncodingAndItsSetsHaveOneOrder(t *testing.T) {
	rule := func(ports ...string) kinds.Firewall {
		return kinds.Firewall{
			Name: "a", Allow: []kinds.Traffic{{Protocol: "tcp", Ports: ports}}, Compute: kinds.Compute{UID: "1"},
		}
	}
	if got, err := schemas.Decode[kinds.Firewall](schemas.Encode(rule("80", "22"))); err != nil ||
		!reflect.DeepEqual(got, rule("80", "22")) {
		t.Errorf("got %+v, %v", got, err)
	}
	normal := func(f kinds.Firewall) schemas.Attrs { return kinds.FirewallKind.Normalize(schemas.Encode(f)) }
	if !schemas.Equal(normal(rule("80", "22")), normal(rule("22", "80"))) ||
		schemas.Equal(normal(rule("80")), normal(rule("22"))) {
		t.Error("ports do not compare as a set")
	}
}

func TestPortsSortAsNumbers(t *testing.T) {
	rule := kinds.Firewall{Allow: []kinds.Traffic{{Protocol: "tcp", Ports: []string{"443", "30000-32767", "80"}}}}
	if got := fmt.Sprint(kinds.FirewallKind.Normalize(schemas.Encode(rule))["allow"]); !strings.Contains(got,
		"[80 443 30000-32767]") {
		t.Errorf("got %s", got)
	}
}
