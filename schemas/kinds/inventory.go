package kinds

import "github.com/slipway-dev/slipway/schemas"

// Marked is a live object that has a cluster's mark.
type Marked struct {
	schemas.Object
	Owner schemas.Owner
	// Attrs identify it, if it is a Kubernetes object.
	Attrs schemas.Attrs
}

// Inventory lists the live objects that are marked with one cluster name, whatever state says.
type Inventory struct {
	Marked []Marked
	// Newest is the newest version of each secret that holds a key or a CA, by the secret's ID.
	Newest map[string]string
	// IncludesKubernetes is false if Marked has only Google's objects.
	IncludesKubernetes bool
}

// Readers says who can read a secret or a bucket, or all those of a project.
type Readers struct {
	Place string
	// Grants are sorted, and each is "PRINCIPAL ROLE".
	Grants []string
	// Denied says that this identity may not see the policy.
	Denied bool
	Err    error
}
