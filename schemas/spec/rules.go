package spec

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
)

func notA(text, what, fix string) (string, *lang.Problem) {
	return "", lang.Problemf(fix, "%q is not %s", lang.Shorten(text), what)
}

func matching(pattern, what, fix string) lang.Rule {
	// Compiling every pattern at start-up would cost each command several milliseconds.
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) })
	return func(text string) (string, *lang.Problem) {
		if !compiled().MatchString(text) {
			return notA(text, what, fix)
		}
		return text, nil
	}
}

// upTo adds a limit, in characters, to a rule.
func upTo(most int, r lang.Rule) lang.Rule {
	return func(text string) (string, *lang.Problem) {
		if n := len([]rune(text)); n > most {
			return "", lang.Problemf(fmt.Sprintf("shorten it by %d", n-most),
				"%q has %d characters, and the limit is %d", lang.Shorten(text), n, most)
		}
		return r.Check(text)
	}
}

// oneOf accepts its choices in upper or lower case.
func oneOf(choices ...string) lang.Rule {
	return func(text string) (string, *lang.Problem) {
		if !slices.Contains(choices, strings.ToLower(text)) {
			return notA(text, "allowed", lang.Suggest(text, choices))
		}
		return strings.ToLower(text), nil
	}
}

func between(least, most int64) lang.Rule {
	return func(text string) (string, *lang.Problem) {
		if n, err := strconv.ParseInt(text, 10, 64); err != nil || n < least || n > most {
			return "", lang.Problemf(fmt.Sprintf("use a whole number from %d to %d", least, most),
				"%s is not allowed", text)
		}
		return text, nil
	}
}

func notEmpty(text string) (string, *lang.Problem) {
	if text == "" {
		return "", lang.Problemf("give it a value, or leave it out", "the text is empty")
	}
	return text, nil
}

const (
	maxName  = 63
	nameFix  = "start with a lower-case letter, go on with those, digits and hyphens, and do not end in a hyphen"
	dnsLabel = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	dnsName  = dnsLabel + `(\.` + dnsLabel + `)*`
)

var (
	nameShape  = matching(`[a-z]([-a-z0-9]*[a-z0-9])?`, "a name that Google accepts", nameFix)
	googleName = upTo(maxName, nameShape)
	hexDigest  = matching(`[0-9a-fA-F]{64}`, "a SHA-256 digest",
		"write the 64 hexadecimal digits that sha256sum prints")
)

func digest(text string) (string, *lang.Problem) {
	text, p := hexDigest(text)
	return strings.ToLower(text), p
}

func webURL(text string) (string, *lang.Problem) {
	u, err := url.Parse(text)
	if err == nil && u.User != nil {
		return "", lang.Problemf("remove them; they would be stored in the clear", "the URL holds credentials")
	}
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || strings.Contains(text, " ") {
		return notA(text, "a web address", "write it like https://example.com/path")
	}
	return text, nil
}

func address(text string) (string, *lang.Problem) {
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.Zone() != "" {
		return notA(text, "an IP address", "write it like 203.0.113.10")
	}
	return ip.String(), nil
}

// addressRange accepts a bare address too, and leaves it bare, as Google does.
func addressRange(text string) (string, *lang.Problem) {
	if _, err := netip.ParsePrefix(text); err != nil {
		if _, p := address(text); p != nil {
			return notA(text, "an address range", "write it like 203.0.113.0/24")
		}
	}
	return kinds.SpellRange(text), nil
}

func isIPv6(text string) bool { return !schemas.HasPlaceholder(text) && strings.Contains(text, ":") }

func ipv4Range(text string) (string, *lang.Problem) {
	if isIPv6(text) {
		return notA(text, "an IPv4 range", "write it like 203.0.113.0/24")
	}
	return addressRange(text)
}

func subnet(shortest, longest int) lang.Rule {
	return func(text string) (string, *lang.Problem) {
		prefix, err := netip.ParsePrefix(text)
		switch {
		case err != nil || !prefix.Addr().Is4():
			return notA(text, "an IPv4 range", "write it like 10.40.0.0/20")
		case prefix != prefix.Masked():
			return notA(text, "the start of its range", "write "+prefix.Masked().String())
		case prefix.Bits() < shortest || prefix.Bits() > longest:
			return notA(text, "of a usable size", fmt.Sprintf("use a prefix from /%d to /%d", shortest, longest))
		}
		return text, nil
	}
}

const day = 24 * time.Hour

var durationPattern = regexp.MustCompile(`^(?:(\d{1,5})d)?(?:(\d{1,6})h)?(?:(\d{1,7})m)?(?:(\d{1,9})s)?$`)

// parseDuration returns 0 for a text that is no duration.
func parseDuration(text string) time.Duration {
	var total time.Duration
	if match := durationPattern.FindStringSubmatch(text); match != nil {
		for i, unit := range []time.Duration{day, time.Hour, time.Minute, time.Second} {
			n, _ := strconv.Atoi(match[i+1])
			total += min(time.Duration(n)*unit, 50*365*day)
		}
	}
	return total
}

func duration(units, longest string) lang.Rule {
	return func(text string) (string, *lang.Problem) {
		switch d := parseDuration(text); {
		case d == 0 || !strings.Contains(units, text[len(text)-1:]):
			return notA(text, "a length of time", "write whole numbers with the units "+units+`, as in "1h30m"`)
		case d > parseDuration(longest):
			return "", lang.Problemf("use at most "+longest, "%s is too long", text)
		}
		return text, nil
	}
}
