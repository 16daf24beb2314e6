package schemas

import (
	"fmt"
	"testing"
)

func TestAnAddressInAModuleIsReadAsItIsWritten(t *testing.T) {
	for _, key := range []string{"", "a", `a"].module.b["c`, "a.b", `back\slash`} {
		module := ModulePath("").Child("shop", key).Child("db", "")
		address := Address{Type: "gce_firewall", Name: "in", Key: key, Module: module}
		if got, err := ParseAddress(address.String()); got != address || err != nil {
			t.Errorf("%s is read as %#v, %v", address, got, err)
		}
		if calls := module.Calls(); len(calls) != 2 || calls[0].Key != key || calls[1].Name != "db" {
			t.Errorf("%s has the calls %v", module, calls)
		}
	}
}

func TestAResourceIsInTheGroupOfEachCall(t *testing.T) {
	const want = `[group.module.a group.module.a["k"] group.module.a["k"].module.b]`
	if got := fmt.Sprint(ModulePath(`module.a["k"].module.b`).Groups()); got != want {
		t.Errorf("got %s", got)
	}
}
