package gce

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/api/dns/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.DNSRecordKind, func(p *Provider) handler {
		return dnsRecords{openService(p.clients, dns.NewService)}
	})
}

type dnsRecords struct{ *dns.Service }

// dnsName is what a zone has for one name.
type dnsName struct {
	zone, name string
	// address is the A record, or a CNAME in its place. Either may be nil.
	address, mark *dns.ResourceRecordSet
}

// markPrefixInDNS gives the mark a name of its own, since the name's own TXT record may be someone else's.
const markPrefixInDNS = "_slipway."

func (h dnsRecords) read(ctx context.Context, p *Provider, id string) (dnsName, error) {
	zone, name, _ := strings.Cut(id, "/rrsets/")
	n := dnsName{zone: zone, name: name}
	var reads errgroup.Group
	find := func(into **dns.ResourceRecordSet, name string, types ...string) {
		reads.Go(func() error {
			return p.eachPage(ctx, call{"dns.resourceRecordSets.list", zone}, func(token string) (int, string, error) {
				page, err := h.ResourceRecordSets.List(projectOf(zone), path.Base(zone)).Name(name + ".").
					PageToken(token).Context(ctx).Do()
				if err != nil {
					return 0, "", err
				}
				for _, set := range page.Rrsets {
					if slices.Contains(types, set.Type) {
						*into = set
					}
				}
				return len(page.Rrsets), page.NextPageToken, nil
			})
		})
	}
	find(&n.address, name, "A", "CNAME")
	find(&n.mark, markPrefixInDNS+name, "TXT")
	err := reads.Wait()
	return n, err
}

func (n dnsName) attrs() schemas.Attrs {
	record := kinds.DNSRecord{Zone: n.zone, Name: n.name, Unmarked: n.mark == nil}
	if n.address != nil {
		record.Addresses, record.TTL = n.address.Rrdatas, n.address.Ttl
	}
	return attrsOf(record)
}

func (n dnsName) exists() bool { return n.address != nil || n.mark != nil }

// belongsTo also counts a record that has lost its mark and nothing else, or destroy would leave it dangling.
func (n dnsName) belongsTo(o owner, recorded schemas.Attrs) bool {
	if n.mark != nil {
		return o.UID != "" && slices.Equal(n.mark.Rrdatas, []string{strconv.Quote(o.mark())})
	}
	return n.address != nil && recorded["addresses"] != nil &&
		schemas.Equal(n.attrs()["addresses"], recorded["addresses"])
}

func (h dnsRecords) observe(ctx context.Context, v *view, q schemas.Query) (seen schemas.Observation, _ error) {
	n, err := h.read(ctx, v.Provider, q.ID)
	switch {
	case classify(err) == notFound && q.Recorded && q.Wanted == nil: // it went with its zone
		return seen, nil
	case classify(err) == notFound:
		return seen, fmt.Errorf("there is no zone %s: see `gcloud dns managed-zones list --project %s`", n.zone,
			projectOf(n.zone))
	case err != nil:
		return seen, err
	case n.exists():
		return schemas.Observation{Exists: true, Ours: n.belongsTo(v.owner, recorded(q)), Attrs: n.attrs()}, nil
	}
	zone, err := fetch(ctx, v.Provider, call{"dns.managedZones.get", n.zone}, func() (*dns.ManagedZone, error) {
		return h.ManagedZones.Get(projectOf(n.zone), path.Base(n.zone)).Context(ctx).Do()
	})
	if err == nil && !strings.HasSuffix("."+n.name+".", "."+zone.DnsName) {
		err = fmt.Errorf("%s is not in the zone %s, which holds %s: correct api_dns_name or api_dns_zone", n.name,
			zone.Name, zone.DnsName)
	}
	return seen, err
}

func (h dnsRecords) create(ctx context.Context, s *step) (schemas.Attrs, error) {
	return h.update(ctx, s)
}

func (h dnsRecords) update(ctx context.Context, s *step) (schemas.Attrs, error) {
	if err := h.write(ctx, s); err != nil {
		return nil, err
	}
	return s.After, nil
}

func (h dnsRecords) delete(ctx context.Context, s *step) error {
	if err := h.write(ctx, s); classify(err) != notFound {
		return err
	}
	return nil
}

// write makes both records as the step wants them, in one change. Google refuses that if either has changed since it
// was read, so nobody else's record is ever overwritten.
func (h dnsRecords) write(ctx context.Context, s *step) error {
	var n dnsName
	var change *dns.Change
	attempt := func() (err error) {
		change = nil
		if n, err = h.read(ctx, s.Provider, s.ID); err != nil {
			return err
		} else if n.exists() && !n.belongsTo(s.owner, s.Before) {
			return s.leaveAlone()
		}
		var next dns.Change
		next.Deletions = slices.DeleteFunc([]*dns.ResourceRecordSet{n.address, n.mark},
			func(set *dns.ResourceRecordSet) bool { return set == nil })
		switch ttl := s.After.Int("ttl"); {
		case s.Action == schemas.Delete && !n.exists(), s.Action != schemas.Delete && schemas.Equal(n.attrs(), s.After):
			return nil
		case s.Action != schemas.Delete:
			mark := []string{strconv.Quote(s.owner.mark())}
			next.Additions = []*dns.ResourceRecordSet{
				{Name: n.name + ".", Type: "A", Ttl: ttl, Rrdatas: s.After.Texts("addresses")},
				{Name: markPrefixInDNS + n.name + ".", Type: "TXT", Ttl: ttl, Rrdatas: mark},
			}
		}
		change, err = h.Changes.Create(projectOf(n.zone), path.Base(n.zone), &next).Context(ctx).Do()
		if class := classify(err); class == alreadyExists || class == notFound || class == stale {
			return retryable{toRefusal(err)}
		}
		return err
	}
	if err := s.retry(ctx, call{"dns.changes.create", s.ID}, attempt); err != nil || change == nil {
		return err
	}
	return poll(ctx, s.ID, func(ctx context.Context) (bool, error) {
		now, err := fetch(ctx, s.Provider, call{"dns.changes.get", s.ID}, func() (*dns.Change, error) {
			return h.Changes.Get(projectOf(n.zone), path.Base(n.zone), change.Id).Context(ctx).Do()
		})
		return err == nil && now.Status == "done", err
	})
}
