package kinds_test

import (
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestARuleRecordedAsTypedIsSpeltAsToday(t *testing.T) {
	record := func(f kinds.Firewall) schemas.Attrs { return kinds.FirewallKind.Normalize(schemas.Encode(f)) }
	typed := record(kinds.Firewall{
		SourceRanges:      []string{"2001:DB8:B::/48", "2001:0db8:000a::1/48", "2001:db8:b::/48"},
		DestinationRanges: []string{"2001:DB8::0:1"},
		Allow: []kinds.Traffic{
			{Protocol: "6"}, {Protocol: "58"}, {Protocol: "sctp", Ports: []string{"80-80", "1-6"}},
		},
	})
	want := record(kinds.Firewall{
		SourceRanges: []string{"2001:db8:a::/48", "2001:db8:b::/48"}, DestinationRanges: []string{"2001:db8::1"},
		Allow: []kinds.Traffic{{Protocol: "tcp"}, {Protocol: "58"}, {Protocol: "sctp", Ports: []string{"80", "1-6"}}},
	})
	if got := kinds.FirewallKind.Migrate(typed); !schemas.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := kinds.FirewallKind.Migrate(want); got != nil {
		t.Errorf("today's record became %v", got)
	}
}
