// Package kinds declares every type of resource: its attributes, and what is special about it. An attribute that
// names another object holds that object's ID.
package kinds

import (
	"maps"
	"reflect"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
)

// The providers.
const (
	GCE        = "gce"
	Kubernetes = "kubernetes"
	PKI        = "pki"
	Nodes      = "nodes"
)

var (
	byType   = map[string]*schemas.Kind{}
	byConfig = map[reflect.Type]*schemas.Kind{}
)

func declare[T schemas.Config](kind schemas.Kind) *schemas.Kind {
	declared := schemas.NewKind[T](kind)
	byType[kind.Type], byConfig[reflect.TypeFor[T]()] = declared, declared
	return declared
}

// Lookup returns the kind of that type, or nil.
func Lookup(typ string) *schemas.Kind { return byType[typ] }

// Of returns the kind that a configuration belongs to.
func Of(config schemas.Config) *schemas.Kind { return byConfig[reflect.TypeOf(config)] }

// All returns the kinds, ordered by type.
func All() []*schemas.Kind {
	var all []*schemas.Kind
	for _, typ := range slices.Sorted(maps.Keys(byType)) {
		all = append(all, byType[typ])
	}
	return all
}
