package cloud

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

var autoRange = prefixOf("10.128.0.0/9")

// autoRegions gives each region of an auto mode network its range: 10.128.0.0/20, 10.130.0.0/20 and so on.
var autoRegions = strings.Fields(`
	us-central1 - europe-west1 - - us-west1 asia-east1 us-east1 - asia-northeast1 asia-southeast1 us-east4
	australia-southeast1 europe-west2 europe-west3 southamerica-east1 asia-south1 northamerica-northeast1
	europe-west4 europe-north1 us-west2 asia-east2 europe-west6 asia-northeast2 - asia-northeast3 us-west3 us-west4
	asia-southeast2 europe-central2 northamerica-northeast2 asia-south2 australia-southeast2 southamerica-west1 -
	europe-west8 europe-west9 us-east5 europe-southwest1 us-south1 me-west1 europe-west12 me-central1 europe-west10
	- africa-south1 - - northamerica-south1 europe-north2`)

func (n *network) auto() bool { return valueOf(n.AutoCreateSubnetworks) }

func (n *network) addAutoSubnetworks(r *call) {
	r.put(n)
	for i, region := range autoRegions {
		if region != "-" {
			s := &subnetwork{
				meta: meta{Name: n.Name}, Network: n.SelfLink,
				IPCidrRange: fmt.Sprintf("10.%d.0.0/20", 128+2*i), auto: true,
			}
			r.identify("regions/"+region, "subnetworks", &s.meta)
			r.save(s, nil)
		}
	}
}

func (s *subnetwork) checkDelete(r *call) {
	r.require(!s.auto, "Cannot delete auto subnetwork from an auto subnet mode network.")
	r.requireUnused(s, neverShare)
}

// autoSubnetwork finds the subnetwork that is meant where only an auto mode network is named. A template has no region,
// so it gets any of them.
func (r *call) autoSubnetwork(field string, networkReference *string) *subnetwork {
	r.followNetwork(networkReference)
	region := cmp.Or(strings.TrimPrefix(regionOf(r.scope), "global"), "regions/"+autoRegions[0])
	s, ok := r.at(r.pathIn(region, "subnetworks", path.Base(*networkReference))).(*subnetwork)
	if r.check(ok && s.auto, field, "", "Subnetwork should be specified for custom subnetmode network."); !ok {
		return &subnetwork{}
	}
	return s
}
