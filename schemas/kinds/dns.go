package kinds

import "github.com/slipway-dev/slipway/schemas"

// DNSRecordKind is the address of a name in Cloud DNS.
var DNSRecordKind = declare[DNSRecord](schemas.Kind{Type: "gce_dns_record", Provider: GCE, CreateFirst: true})

// DNSRecord is an A record in a zone that Slipway does not make. A TXT record beside it has the cluster's mark.
type DNSRecord struct {
	// Zone is projects/PROJECT/managedZones/ZONE.
	Zone string `json:"zone" slipway:"replace"`
	// Name has no final dot.
	Name      string   `json:"name" slipway:"replace"`
	Addresses []string `json:"addresses" slipway:"set"`
	TTL       int64    `json:"ttl"`
	// Unmarked says that the TXT record has been deleted.
	Unmarked bool `json:"unmarked"`
}

// ID implements schemas.Config.
func (r DNSRecord) ID(string) string { return r.Zone + "/rrsets/" + r.Name }
