package cloud

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	strict "sigs.k8s.io/json"
)

// call is one request, or one piece of background work, and runs with the lock held. It keeps its first error and drops
// later ones, so validation can be a plain list of rules. A failed lookup gives an empty object, not nil.
type call struct {
	*Cloud
	method, url string
	query       url.Values
	body        []byte
	fault       Fault
	caller      *principal // nil is the project's owner
	project     *project
	scope       string // global, regions/R or zones/Z

	err     *refusal
	undo    []func()
	effects []func()
	atEnd   func() // runs when the call's operation ends
	awaited *operation
}

// accept refuses query parameters other than the named ones and those that every API takes.
func (r *call) accept(names ...string) {
	for name, values := range r.query {
		switch name {
		case "alt", "$alt":
			r.require(values[0] == "json", "Invalid value for parameter 'alt': %q", values[0])
		case "prettyPrint", "$prettyPrint":
		default:
			r.require(slices.Contains(names, name),
				"Invalid JSON payload received. Unknown name %q: Cannot bind query parameter.", name)
		}
	}
}

func (r *call) decode(into any) { r.decodeFrom(r.body, into) }

func (r *call) decodeFrom(data []byte, into any) {
	if len(data) == 0 {
		return
	}
	problems, err := strict.UnmarshalStrict(data, into)
	if err == nil && len(problems) > 0 {
		err = problems[0]
	}
	if err != nil {
		r.fail(http.StatusBadRequest, "", "Invalid JSON payload received. %v", err)
	}
}

func (r *call) noBody() { r.decode(&struct{}{}) }

// choose fills in an enum's default, which is the first choice, and checks it.
func (r *call) choose(field string, value *string, choices ...string) {
	*value = cmp.Or(*value, choices[0])
	if !slices.Contains(choices, *value) {
		r.check(false, field, *value, "Must be one of: "+strings.TrimPrefix(strings.Join(choices, ", "), ", "))
	}
}

var (
	namePattern       = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	labelKeyPattern   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`)
	labelValuePattern = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)
)

func (r *call) checkNames(field string, names ...string) {
	for _, name := range names {
		r.check(namePattern.MatchString(name), field, name,
			"Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'")
	}
}

func (r *call) checkLabels(labels map[string]string) {
	r.check(len(labels) <= 64, "labels", len(labels), "At most 64 labels are allowed.")
	for key, value := range labels {
		r.check(labelKeyPattern.MatchString(key), "labels", key, "Label key violates format constraints.")
		r.check(labelValuePattern.MatchString(value), "labels", value, "Label value violates format constraints.")
	}
}

func (r *call) checkBetween(field string, value, low, high int) {
	r.require(value >= low && value <= high, "Invalid value for field 'resource.%s': '%d'. Must be between %d and %d.",
		field, value, low, high)
}

// cidr parses an IPv4 range that has no host bits.
func (r *call) cidr(field, text string) netip.Prefix {
	p, err := netip.ParsePrefix(text)
	r.check(err == nil && p.Addr().Is4() && p == p.Masked(), field, text, "Invalid IPv4 CIDR range.")
	return p
}

// long is a 64-bit integer, which Google writes as a string and reads in either form.
type long int64

func (n long) MarshalJSON() ([]byte, error) { return strconv.AppendQuote(nil, n.String()), nil }
func (n long) String() string               { return strconv.FormatInt(int64(n), 10) }

func (n *long) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	v, err := strconv.ParseInt(string(bytes.Trim(data, `"`)), 10, 64)
	*n = long(v)
	return err
}

func fill[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// reordered returns a set in another order than it was sent in, to catch clients that compare by order.
func reordered[T any](set []T) []T {
	set = slices.Clone(set)
	slices.Reverse(set)
	return set
}

func newID() uint64 { return 1e18 + rand.Uint64N(8e18) }

func newFingerprint() string {
	return base64.URLEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, newID()))
}

func fingerprintOf[T []string | []metadataItem | map[string]string](content T) string {
	if len(content) == 0 {
		return "42WmSpB8rSM="
	}
	sum := sha256.Sum256(encode(content))
	return base64.URLEncoding.EncodeToString(sum[:8])
}

var pacific = time.FixedZone("", -7*60*60)

func computeTime() string { return time.Now().In(pacific).Format("2006-01-02T15:04:05.000-07:00") }
func utcTime() string     { return time.Now().UTC().Format("2006-01-02T15:04:05.000000Z") }
