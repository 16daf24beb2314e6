package gce

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas"
)

// Machine is an instance's status.
type Machine struct {
	Exists, Running bool
	UID             string
	// Started is when it was last started, or else created. Stopped is zero if it has never been stopped.
	Started, Stopped time.Time
	Metadata         map[string]string
}

// Machine reads an instance.
func (p *Provider) Machine(ctx context.Context, id string) (Machine, error) {
	at, err := refTo("instances", id)
	if err != nil {
		return Machine{}, err
	}
	live, exists, err := p.instanceCalls().find(ctx, p.direct(), at)
	if !exists {
		return Machine{}, err
	}
	machine := Machine{
		Exists: true, Running: live.GetStatus() == "RUNNING", UID: uidOf(live),
		Metadata: metadataOf(live.GetMetadata()),
	}
	// Google writes RFC 3339.
	machine.Started, _ = time.Parse(time.RFC3339, cmp.Or(live.GetLastStartTimestamp(), live.GetCreationTimestamp()))
	machine.Stopped, _ = time.Parse(time.RFC3339, live.GetLastStopTimestamp())
	return machine, nil
}

// GuestAttributes returns an instance's guest attributes of one namespace.
func (p *Provider) GuestAttributes(ctx context.Context, id, namespace string) (map[string]string, error) {
	at, err := refTo("instances", id)
	if err != nil {
		return nil, err
	}
	found, err := read(ctx, p, at, "getGuestAttributes", p.instances.GetGuestAttributes,
		&pb.GetGuestAttributesInstanceRequest{QueryPath: new(namespace + "/")})
	if err != nil && classify(err) != notFound { // a namespace is not found until something is written to it
		return nil, err
	}
	attributes := map[string]string{}
	for _, entry := range found.GetQueryValue().GetItems() {
		attributes[entry.GetKey()] = entry.GetValue()
	}
	return attributes, nil
}

// StartedBefore returns the instances that were last started before limit. It makes one list call for each zone,
// filtered by the common prefix of the names.
func (p *Provider) StartedBefore(ctx context.Context, ids []string, limit time.Time) (old []string, err error) {
	wanted, prefixes := map[string]bool{}, map[ref]string{}
	for _, id := range ids {
		at, err := refTo("instances", id)
		if err != nil {
			return nil, err
		}
		name := at.name
		at.name, wanted[id] = "", true
		prefix, seen := prefixes[at]
		if !seen {
			prefix = name
		}
		for !strings.HasPrefix(name, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
		prefixes[at] = prefix
	}
	for at, prefix := range prefixes {
		all, err := p.listSummaries(ctx, at, "", false, url.Values{
			"filter": {`name eq "` + prefix + `.*"`},
			"fields": {"nextPageToken,items(selfLink,creationTimestamp,lastStartTimestamp)"},
		})
		if err != nil {
			return nil, err
		}
		for _, live := range all {
			// Google writes RFC 3339.
			started, _ := time.Parse(time.RFC3339, cmp.Or(live.LastStartTimestamp, live.CreationTimestamp))
			if id := idOf(live.SelfLink); wanted[id] && started.Before(limit) {
				old = append(old, id)
			}
		}
	}
	slices.Sort(old)
	return old, nil
}

// SerialTail returns the last lines of an instance's console, without control characters.
func (p *Provider) SerialTail(ctx context.Context, id string, lines int) (string, error) {
	at, err := refTo("instances", id)
	if err != nil {
		return "", err
	}
	output, err := read(ctx, p, at, "getSerialPortOutput", p.instances.GetSerialPortOutput,
		&pb.GetSerialPortOutputInstanceRequest{})
	if err != nil {
		return "", err
	}
	all := strings.Split(strings.TrimRight(Printable(output.GetContents()), "\n"), "\n")
	return strings.Join(all[len(all)-min(max(lines, 0), len(all)):], "\n"), nil
}

// Printable returns a machine's text without the control characters that could steer a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// SetRequest sets the metadata key of a request to the agent, or removes it if text is empty. The other keys stay.
func (p *Provider) SetRequest(ctx context.Context, id, key, text string) error {
	at, err := refTo("instances", id)
	if err != nil {
		return err
	}
	s := p.begin(schemas.Step{ID: id})
	return p.retryOnConflict(ctx, func() error {
		live, err := p.instanceCalls().get(ctx, p, at)
		if err != nil {
			return err
		}
		items := metadataOf(live.GetMetadata())
		if items[key] == text {
			return nil
		}
		if items[key] = text; text == "" {
			delete(items, key)
		}
		return s.setMetadata(ctx, at, live, items)
	})
}

// Reset cuts an instance's power and boots it again.
func (p *Provider) Reset(ctx context.Context, id string) error {
	at, err := refTo("instances", id)
	if err != nil {
		return err
	}
	return mutate(ctx, p.begin(schemas.Step{ID: id}), at, "reset", p.instances.Reset, &pb.ResetInstanceRequest{})
}

// Reboot shuts an instance down cleanly, and boots it again.
func (p *Provider) Reboot(ctx context.Context, id string) error {
	at, err := refTo("instances", id)
	if err != nil {
		return err
	}
	s := p.begin(schemas.Step{ID: id})
	if err := mutate(ctx, s, at, "stop", p.instances.Stop, &pb.StopInstanceRequest{}); err != nil {
		return err
	}
	return mutate(ctx, s, at, "start", p.instances.Start, &pb.StartInstanceRequest{})
}
