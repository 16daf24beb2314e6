package gce_test

import (
	"net/http"
	"testing"

	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

func TestADeletedRoleComesBackOrGetsAnotherID(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	role := kinds.Role{Name: "slipway_disks", Permissions: kinds.Permissions("disks: get")}
	made := w.create(role)
	first := made.attrs.Text("full_name")
	w.byHand(http.MethodPatch, first+"?updateMask=stage", `{"stage": "DISABLED"}`)
	w.equal("disabled", true, w.refresh(made).attrs.Bool("disabled"))
	w.must(w.tryDelete(made))
	w.equal("exists", false, w.ask(made.query(true)).Exists)

	role.Permissions = kinds.Permissions("disks: list")
	made = w.create(role)
	w.holds(made, role)
	w.equal("its name", first, made.attrs.Text("full_name"))

	w.must(w.tryDelete(made))
	w.sandbox.Cloud.ExpireDeletedRoles(project)
	made = w.create(role)
	w.equal("its name", first+"_2", w.ask(wanted(role).query(false)).Attrs.Text("full_name"))
	w.must(w.tryDelete(made))
	w.equal("what is left", 0, len(w.inventory()))
}
