package spec

import (
	"cmp"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang"
)

// Backup is the schedule of etcd's snapshots.
type Backup struct {
	// Prefix has no slash at either end.
	Bucket, Prefix string
	Every, Keep    time.Duration

	bucketAt hcl.Range
}

func backupSchema() *lang.Schema {
	const units = "d, h, m and s"
	return &lang.Schema{
		Name: "backup", Single: true, Doc: "snapshots of etcd in a bucket", Attributes: []lang.Attribute{
			{Name: "bucket", Type: cty.String, Required: true, Rule: stateBucket,
				Doc: "a Cloud Storage bucket that you made. The members may read, write and delete anything in it, " +
					"so it cannot be the state's"},
			{Name: "prefix", Type: cty.String, Rule: upTo(512, statePrefix),
				Doc: "the folder in the bucket; by default `PROJECT/CLUSTER`"},
			{Name: "every", Type: cty.String, Default: cty.StringVal("1h"), Rule: duration(units, "7d"),
				Doc: "how often a snapshot is taken, from `1m` to `7d`"},
			{Name: "keep", Type: cty.String, Default: cty.StringVal("7d"), Rule: duration(units, "3650d"),
				Doc: "older snapshots are deleted, also those taken by hand, but never the newest"},
		},
	}
}

func readBackup(plane *lang.Block) (backup *Backup) {
	for _, b := range plane.Nested("backup") {
		backup = &Backup{
			Bucket: b.Text("bucket"), Prefix: strings.TrimSuffix(b.Text("prefix"), "/"), bucketAt: b.At("bucket"),
			Every: parseDuration(b.Text("every")), Keep: parseDuration(b.Text("keep")),
		}
		switch {
		case b.Invalid("every", "keep"):
		case backup.Every < time.Minute:
			b.Errorf(b.At("every"), "every: %s is too short", b.Text("every")).Fix("use at least 1m")
		case backup.Keep < backup.Every:
			b.Errorf(b.At("keep"), "keep, %s, is shorter than every, %s", b.Text("keep"), b.Text("every")).
				Fix("keep snapshots for at least one period")
		}
	}
	return backup
}

// completeBackup sets the default prefix and checks the bucket. It needs the cluster and state blocks.
func completeBackup(d *draft) {
	if d.spec.ControlPlane == nil || d.spec.ControlPlane.Backup == nil {
		return
	}
	backup, c := d.spec.ControlPlane.Backup, d.spec.Cluster
	backup.Prefix = cmp.Or(backup.Prefix, strings.ReplaceAll(c.Project, ":", "_")+"/"+c.Name)
	if backup.Bucket != "" && backup.Bucket == d.spec.State.Bucket {
		d.Errorf(backup.bucketAt, "%s is the state's bucket", backup.Bucket).
			Fix("use another: the control plane's machines may write and delete anything in this one")
	}
}
