package kinds

import (
	"cmp"
	"maps"
	"net/netip"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// Google accepts several spellings of a range, a protocol or a port, and may return another than it was given. These
// functions normalize them, in the spec, in what is read and in older records. They return text that they cannot parse
// unchanged.

// SpellRange returns a range by its first address, with IPv6 in short form. As in Google, a bare address stays bare.
func SpellRange(text string) string {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Masked().String()
	}
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String()
	}
	return text
}

var protocolNames = map[uint64]string{1: "icmp", 4: "ipip", 6: "tcp", 17: "udp", 50: "esp", 51: "ah", 132: "sctp"}

// SpellProtocol returns a protocol's name in lower case, or its number if Google has no name for it.
func SpellProtocol(text string) string {
	if n, err := strconv.ParseUint(text, 10, 8); err == nil {
		return cmp.Or(protocolNames[n], strconv.FormatUint(n, 10))
	}
	return strings.ToLower(text)
}

// SpellPorts returns a port or a range of them with no leading zero, and a range of one port as that port.
func SpellPorts(text string) string {
	first, last, ranged := strings.Cut(text, "-")
	low, errLow := strconv.ParseUint(first, 10, 16)
	high, errHigh := strconv.ParseUint(last, 10, 16)
	switch {
	case errLow != nil || ranged && errHigh != nil:
		return text
	case ranged && low != high:
		return strconv.FormatUint(low, 10) + "-" + strconv.FormatUint(high, 10)
	}
	return strconv.FormatUint(low, 10)
}

// migrateFirewall normalizes a rule that an earlier release recorded as the user typed it.
func migrateFirewall(recorded schemas.Attrs) schemas.Attrs {
	changed := false
	spell := func(tree schemas.Value, as func(string) string) schemas.Value {
		return schemas.MapLeaves(tree, func(leaf schemas.Value) schemas.Value {
			if text, ok := leaf.(schemas.String); ok && as(string(text)) != string(text) {
				changed = true
				return schemas.String(as(string(text)))
			}
			return leaf
		})
	}
	migrated := maps.Clone(recorded)
	for name, value := range recorded {
		switch entries, _ := value.(schemas.List); name {
		case "source_ranges", "destination_ranges":
			migrated[name] = spell(value, SpellRange)
		case "allow", "deny":
			spelt := make(schemas.List, len(entries))
			for i, entry := range entries {
				fields, _ := entry.(schemas.Map)
				fields = maps.Clone(fields)
				for field, as := range map[string]func(string) string{"protocol": SpellProtocol, "ports": SpellPorts} {
					if fields[field] != nil {
						fields[field] = spell(fields[field], as)
					}
				}
				spelt[i] = fields
			}
			migrated[name] = spelt
		}
	}
	if !changed {
		return nil
	}
	// Using FirewallKind here would be an initialization cycle.
	return schemas.NewKind[Firewall](schemas.Kind{}).Normalize(migrated)
}
