package spec

import (
	"cmp"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Backup is the schedule of etcd's snapshots.
type Backup struct {
	// Prefix has no slash at either end.
	Bucket, Prefix string
	Every, Keep    time.Duration

	bucketAt hcl.Range
}

func backupSchema() *schema {
	const units = "d, h, m and s"
	return &schema{name: "backup", single: true, doc: "snapshots of etcd in a bucket", attributes: []attribute{
		{name: "bucket", typ: cty.String, required: true, rule: stateBucket, doc: "a Cloud Storage bucket that you made. The members may read, write and delete anything in it, so it cannot be the state's"},
		{name: "prefix", typ: cty.String, rule: upTo(512, statePrefix), doc: "the folder in the bucket; by default `PROJECT/CLUSTER`"},
		{name: "every", typ: cty.String, def: cty.StringVal("1h"), rule: duration(units, "7d"), doc: "how often a snapshot is taken, from `1m` to `7d`"},
		{name: "keep", typ: cty.String, def: cty.StringVal("7d"), rule: duration(units, "3650d"), doc: "older snapshots are deleted, also those taken by hand, but never the newest"},
	}}
}

func (l *loader) backup(plane *body) (backup *Backup) {
	for _, b := range plane.nested["backup"] {
		backup = &Backup{
			Bucket: b.text("bucket"), Prefix: strings.TrimSuffix(b.text("prefix"), "/"), bucketAt: b.at("bucket"),
			Every: parseDuration(b.text("every")), Keep: parseDuration(b.text("keep")),
		}
		switch {
		case b.bad("every", "keep"):
		case backup.Every < time.Minute:
			l.errorf(b.at("every"), "every: %s is too short", b.text("every")).fix("use at least 1m")
		case backup.Keep < backup.Every:
			l.errorf(b.at("keep"), "keep, %s, is shorter than every, %s", b.text("keep"), b.text("every")).fix("keep snapshots for at least one period")
		}
	}
	return backup
}

// placeBackups runs once the cluster and its state are known.
func (l *loader) placeBackups() {
	if l.spec.ControlPlane == nil || l.spec.ControlPlane.Backup == nil {
		return
	}
	backup, c := l.spec.ControlPlane.Backup, l.spec.Cluster
	backup.Prefix = cmp.Or(backup.Prefix, strings.ReplaceAll(c.Project, ":", "_")+"/"+c.Name)
	if backup.Bucket != "" && backup.Bucket == l.spec.State.Bucket {
		l.errorf(backup.bucketAt, "%s is the state's bucket", backup.Bucket).
			fix("use another: the control plane's machines may write and delete anything in this one")
	}
}
