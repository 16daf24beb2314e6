package cloud

import (
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const dnsPath = "/dns/v1/projects/"

type managedZone struct {
	Name        string `json:"name"`
	DNSName     string `json:"dnsName"`
	Description string `json:"description"`

	sets    map[string]recordSet // by key
	changes []dnsChange
}

type recordSet struct {
	Kind    string   `json:"kind,omitempty"`
	Name    string   `json:"name"`
	Type    string   `json:"type"`
	TTL     int      `json:"ttl"`
	Rrdatas []string `json:"rrdatas"`
}

func (s recordSet) key() string { return s.Name + "/" + s.Type }

type dnsChange struct {
	ID        string      `json:"id,omitempty"`
	Status    string      `json:"status,omitempty"`
	Additions []recordSet `json:"additions,omitempty"`
	Deletions []recordSet `json:"deletions,omitempty"`
}

// serveDNS serves Cloud DNS. A zone has no NS or SOA record, and nothing answers queries.
func (r *call) serveDNS(parts []string) any {
	if len(parts) < 2 || parts[1] != "managedZones" {
		return r.unknown()
	}
	r.project = r.projectNamed(parts[0])
	r.requireService(r.project, "dns.googleapis.com")
	if len(parts) == 2 && r.method == http.MethodPost {
		return r.createZone()
	} else if len(parts) == 2 {
		return r.unknown()
	}
	zone := r.project.zones[parts[2]]
	find := func(permission string, parameters ...string) bool {
		r.accept(parameters...)
		if r.authorize("dns."+permission, nil); zone == nil {
			r.fail(http.StatusNotFound, "", "The managed zone named '%s' does not exist.", parts[2])
		}
		return r.err == nil
	}
	switch rest := strings.Join(parts[3:], "/"); {
	case r.method+rest == "GET" && find("managedZones.get"):
		return zone
	case r.method+rest == "GETrrsets" && find("resourceRecordSets.list", "name", "maxResults", "pageToken"):
		return r.listRecords(zone)
	case r.method+rest == "POSTchanges" && find("changes.create"):
		return r.changeRecords(zone)
	case r.method == http.MethodGet && strings.HasPrefix(rest, "changes/") && find("changes.get"):
		if i, err := strconv.Atoi(parts[4]); err == nil && i > 0 && i <= len(zone.changes) {
			zone.changes[i-1].Status = "done"
			return zone.changes[i-1]
		}
		r.notFound(rest)
	}
	return r.unknown()
}

func (r *call) createZone() any {
	r.accept()
	r.authorize("dns.managedZones.create", nil)
	zone := &managedZone{sets: map[string]recordSet{}}
	r.decode(zone)
	r.checkNames("name", zone.Name)
	r.check(strings.HasSuffix(zone.DNSName, "."), "dnsName", zone.DNSName, "Must end in a dot.")
	if r.project.zones[zone.Name] != nil {
		r.fail(http.StatusConflict, "", "The resource 'entity.managedZone' named '%s' already exists", zone.Name)
	} else if r.err == nil {
		r.project.zones[zone.Name] = zone
	}
	return zone
}

func (r *call) listRecords(zone *managedZone) any {
	sets := slices.DeleteFunc(slices.Collect(maps.Values(zone.sets)), func(s recordSet) bool {
		return r.query.Has("name") && s.Name != r.query.Get("name")
	})
	var list struct {
		Sets []recordSet `json:"rrsets,omitempty"`
		Next string      `json:"nextPageToken,omitempty"`
	}
	list.Sets, list.Next = page(r, sets, recordSet.key, "maxResults", 1000, 1000)
	return list
}

// changeRecords makes all of a change, or none of it. A deletion must match its record exactly.
func (r *call) changeRecords(zone *managedZone) any {
	var change dnsChange
	r.decode(&change)
	r.require(len(change.Additions)+len(change.Deletions) > 0, "The 'entity.change' parameter is required.")
	next := maps.Clone(zone.sets)
	for _, set := range change.Deletions {
		r.authorize("dns.resourceRecordSets.delete", nil)
		if old, exists := next[set.key()]; !exists {
			r.fail(http.StatusNotFound, "", "The resource record set '%s' does not exist.", set.key())
		} else if old.TTL != set.TTL || !slices.Equal(old.Rrdatas, set.Rrdatas) {
			r.fail(http.StatusPreconditionFailed, "", "Precondition not met for the deletion of '%s'.", set.key())
		}
		delete(next, set.key())
	}
	for _, set := range change.Additions {
		r.authorize("dns.resourceRecordSets.create", nil)
		r.checkRecords(zone, set, next)
		set.Kind, set.Rrdatas = "dns#resourceRecordSet", reordered(set.Rrdatas)
		next[set.key()] = set
	}
	if r.err == nil {
		change.ID, change.Status = strconv.Itoa(len(zone.changes)+1), "pending"
		zone.sets, zone.changes = next, append(zone.changes, change)
	}
	return change
}

func (r *call) checkRecords(zone *managedZone, set recordSet, others map[string]recordSet) {
	r.check(strings.HasSuffix("."+set.Name, "."+zone.DNSName), "name", set.Name, "Must be in the zone.")
	r.check(len(set.Rrdatas) > 0, "rrdatas", set.Rrdatas, "Must not be empty.")
	for _, data := range set.Rrdatas {
		address, _ := netip.ParseAddr(data)
		r.check(set.Type != "A" || address.Is4(), "rrdatas", data, "Must be an IPv4 address.")
	}
	for _, other := range others {
		if other.key() == set.key() {
			r.fail(http.StatusConflict, "", "The resource record set '%s' already exists", set.key())
		} else if other.Name == set.Name && (other.Type == "CNAME" || set.Type == "CNAME") {
			r.fail(http.StatusBadRequest, "cnameResourceRecordSetConflict",
				"The name '%s' may have either one CNAME record set, or sets of other types, but not both.", set.Name)
		}
	}
}

func (p *project) records() (lines []string) {
	for _, zone := range p.zones {
		for key := range zone.sets {
			lines = append(lines, "projects/"+p.id+"/managedZones/"+zone.Name+"/rrsets/"+key)
		}
	}
	return lines
}
