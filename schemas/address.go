// Package schemas holds the types that Slipway's parts share: addresses, values, kinds, resources, records and
// the provider interface.
package schemas

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Address names a resource, as in gce_firewall.web["a"]. Where users name resources of a type, the names that
// Slipway generates hold a dot, which a block's label cannot.
type Address struct {
	Type, Name string
	Key        string // empty if the resource is the only one of its name
	Module     ModulePath
}

const groupType = "group"

// Group is the address of a set of resources. Depending on it costs one edge, however large the set.
func Group(name string) Address { return Address{Type: groupType, Name: name} }

// IsGroup reports whether Group made the address.
func (a Address) IsGroup() bool { return a.Type == groupType }

func (a Address) String() string { return a.Module.Qualify(WithKey(a.Type+"."+a.Name, a.Key)) }

// WithKey appends a key of for_each, unless that is empty.
func WithKey(name, key string) string {
	if key == "" {
		return name
	}
	return name + "[" + strconv.Quote(key) + "]"
}

// Whole returns the address without its key.
func (a Address) Whole() Address {
	a.Key = ""
	return a
}

// Compare orders addresses by module, type, name and key.
func (a Address) Compare(b Address) int {
	return cmp.Or(cmp.Compare(a.Module, b.Module), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Key, b.Key))
}

// Covers reports whether b is a, or one of its keyed instances.
func (a Address) Covers(b Address) bool { return a == b || a == b.Whole() }

// ParseAddress reads what String writes. It also takes a key whose quotes a shell has removed.
func ParseAddress(text string) (Address, error) {
	if name, ok := strings.CutPrefix(text, groupType+"."); ok && name != "" {
		return Group(name), nil
	}
	module, rest := SplitModule(text)
	head, key, keyed := strings.Cut(rest, "[")
	typ, name, _ := strings.Cut(head, ".")
	key, closed := strings.CutSuffix(key, "]")
	if typ == "" || name == "" || keyed && (!closed || unquote(key) == "") {
		return Address{}, fmt.Errorf(`%q is not an address: write it like gce_firewall.web or gce_firewall.web["a"]`,
			text)
	}
	return Address{typ, name, unquote(key), module}, nil
}

func unquote(key string) string {
	if unquoted, err := strconv.Unquote(key); err == nil {
		return unquoted
	}
	return key
}

// MarshalText implements encoding.TextMarshaler.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}
