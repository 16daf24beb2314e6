package blueprint

import (
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

// Bucket is the resource whose record has the name of the cluster's own bucket.
var Bucket = schemas.Address{Type: kinds.BucketKind.Type, Name: "main"}

const (
	objectViewer  = "roles/storage.objectViewer"
	objectCreator = "roles/storage.objectCreator"
	// objectUser may also delete, which overwriting an object needs.
	objectUser = "roles/storage.objectUser"
	// workerReportDays is how long the report of a worker that is gone takes up room.
	workerReportDays = 30
)

// bucket adds the cluster's own bucket, and the agent in it. A machine's metadata names both, so the machine waits for
// them and for its rights, and they stay until it is gone.
func (b *builder) bucket() {
	cp := b.ControlPlane
	controlPlane, workers := principal(b.controlPlaneAccount), principal(b.workerAccount)
	grants := []kinds.FolderGrant{
		{Principal: workers, Role: objectViewer, Prefix: node.AgentPrefix},
		{Principal: workers, Role: objectUser, Prefix: node.Worker.ReportPrefix()},
		{Principal: workers, Role: objectCreator, Prefix: node.LogsPrefix},
		{Principal: controlPlane, Role: objectCreator, Prefix: node.LogsPrefix},
		{Principal: controlPlane, Role: objectViewer},
		{Principal: controlPlane, Role: objectUser, Prefix: node.ControlPlane.ReportPrefix()},
		{Principal: controlPlane, Role: objectUser, Prefix: node.SnapshotFolder + "/"},
	}
	for _, reader := range cp.Readers {
		// The first role shows the bucket's settings and lists its objects, and reads none of them.
		grants = append(grants, kinds.FolderGrant{Principal: reader, Role: "roles/storage.legacyBucketReader"},
			kinds.FolderGrant{Principal: reader, Role: objectViewer, Prefix: node.StatusPrefix})
	}
	bucket := b.add(cp.Block, Bucket.Name, "", kinds.Bucket{
		NamePrefix: bucketPrefix(b.Cluster.Name), Region: b.Cluster.Region, UniformAccess: true,
		PreventPublicAccess: true, Grants: grants,
		ExpiryDays: map[string]int64{node.Worker.ReportPrefix(): workerReportDays, node.LogsPrefix: 1},
	})
	agent := b.add(cp.Block, "main", "", kinds.Agent{Bucket: bucket.id(), Version: node.Version})
	b.boot.Bucket, b.boot.AgentDigests = bucket.attr("name"), map[string]string{}
	for _, architecture := range node.Architectures {
		b.boot.AgentDigests[strings.ToUpper(architecture)] = agent.attr(kinds.AgentDigestAttr(architecture))
	}
}

// likeGoogle matches what Google may take for its own name or a misspelling of it, which no bucket's name may hold.
var likeGoogle = regexp.MustCompile(`[g9][-o0]+[g9]`)

// bucketPrefix has at most 40 characters, which leaves room for the provider's digest within Google's 63.
func bucketPrefix(cluster string) string {
	if likeGoogle.MatchString(cluster) {
		cluster = digest(cluster)
	}
	return "slipway-" + cluster
}
