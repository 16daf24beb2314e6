package kinds

import "github.com/slipway-dev/slipway/schemas"

// BucketGrantKind lets the control plane keep its snapshots.
var BucketGrantKind = declare[BucketGrant](schemas.Kind{Type: "gce_bucket_iam_member", Provider: GCE, CreateFirst: true})

// BucketGrant is a Grant on a Cloud Storage bucket, which Slipway does not make.
type BucketGrant struct {
	Bucket string `json:"bucket" slipway:"replace"`
	Role   string `json:"role" slipway:"replace"`
	Member string `json:"member" slipway:"replace"`
	// Region is where to suggest making the bucket, if it is missing.
	Region string `json:"region" slipway:"replace"`
}

// ID implements schemas.Config.
func (g BucketGrant) ID(project string) string {
	return "projects/" + project + "/buckets/" + g.Bucket + "/" + g.Role + "/" + g.Member
}
