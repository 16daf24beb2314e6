package cloud_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// newWorld checks each reply against the discovery documents.
func TestEveryListIsOneOfGoogles(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	const collections = `networks subnetworks routers routes firewalls addresses disks images instances instanceGroups
		instanceTemplates instanceGroupManagers healthChecks backendServices forwardingRules targetPools
		httpHealthChecks operations`
	for collection := range strings.FieldsSeq(collections) {
		served := false
		for _, scope := range []string{global, region, zone, "/compute/v1/projects/p/aggregated/"} {
			served = w.send("GET", scope+collection, "").status == http.StatusOK || served
		}
		if !served {
			t.Errorf("%s cannot be listed", collection)
		}
	}
}

func TestAnAutoModeNetworkOwnsASubnetworkInEachRegion(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	before := w.Inventory("")
	w.must("POST", global+"networks", `{"name":"default","autoCreateSubnetworks":true}`)
	w.must("POST", region+"addresses", `{"name":"inner","addressType":"INTERNAL"}`)
	w.equal(w.get(region+"addresses/inner").at("address"), "10.128.0.2")
	for _, refused := range []reply{
		w.do("POST", region+"subnetworks",
			`{"name":"more","network":"global/networks/default","ipCidrRange":"10.250.0.0/24"}`),
		w.do("DELETE", "/compute/v1/projects/p/regions/us-east1/subnetworks/default", ""),
		w.do("DELETE", global+"networks/default", ""),
	} {
		w.equal(refused.status, http.StatusBadRequest)
	}
	w.must("DELETE", region+"addresses/inner", "")
	w.must("DELETE", global+"networks/default", "")
	w.equal(w.Inventory(""), before)
}
