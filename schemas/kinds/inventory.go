package kinds

import "github.com/slipway-dev/slipway/schemas"

// Marked is a live object that bears the mark of a cluster with some name.
type Marked struct {
	schemas.Object
	Owner schemas.Owner
	// Attrs name it, for a Kubernetes object.
	Attrs schemas.Attrs
}

// Inventory is what the cloud has of the clusters with some name, whatever state says.
type Inventory struct {
	Marked []Marked
	// Newest is the newest version of each secret that holds a key or a CA, by the secret's ID.
	Newest map[string]string
	// Whole says that Marked has the Kubernetes objects too.
	Whole bool
}

// Readers says who can read a secret or a bucket, or all those of a project.
type Readers struct {
	Place string
	// Grants are each a member, a space and a role, in order.
	Grants []string
	// Denied says that this identity may not see the policy.
	Denied bool
	Err    error
}
