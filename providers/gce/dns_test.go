package gce_test

import (
	"fmt"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

func (w *world) changeDNS(how, name, kind string, ttl int, data string) {
	w.byHand("POST", dnsRecord.Zone+"/changes",
		fmt.Sprintf(`{%q: [{"name": %q, "type": %q, "ttl": %d, "rrdatas": [%q]}]}`, how, name, kind, ttl, data))
}

func deleteDNSMark(w *world, _ string) {
	w.changeDNS("deletions", "_slipway.api.example.com.", "TXT", 60,
		`"Managed by Slipway: cluster=demo uid=uid-of-demo"`)
}

func TestARecordThatAppearsMeanwhileIsLeftAlone(t *testing.T) {
	for kind, data := range map[string]string{"A": "192.0.2.1", "CNAME": "elsewhere.test."} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t, sandboxtest.Options{})
			w.sandbox.Cloud.Inject(t, cloud.Fault{Method: "POST", Path: "/changes$", Times: 1, Before: func() {
				w.changeDNS("additions", "api.example.com.", kind, 300, data)
			}})
			if _, err := w.tryCreate(dnsRecord); err == nil {
				t.Error("the record was taken over")
			}
			w.equal("the records", []string{id(dnsRecord) + "./" + kind}, w.inventory())
			w.equal("ours", false, w.ask(wanted(dnsRecord).query(false)).Ours)
		})
	}
}

func TestAPlanRefusesAZoneThatCannotHoldTheName(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	for want, record := range map[string]kinds.DNSRecord{
		"there is no zone":         with(dnsRecord, func(r *kinds.DNSRecord) { r.Zone += "-2" }),
		"which holds example.com.": with(dnsRecord, func(r *kinds.DNSRecord) { r.Name = "api.notexample.com" }),
	} {
		w.fails(w.Observe(t.Context(), []schemas.Query{wanted(record).query(false)})[0].Err, want)
	}
}
