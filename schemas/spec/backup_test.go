package spec_test

import (
	"testing"
	"time"
)

func TestBackupErrorsHaveAPlaceAndAFix(t *testing.T) {
	for _, m := range []mistake{
		{`backup { bucket = »"acme-state" }`, "the state's bucket", "use another"},
		{`backup { bucket = »"gs://etcd" }`, "not a bucket name", "without gs://"},
		{`»backup {}`, "bucket", "bucket"},
		{"backup {\nbucket = \"etcd\"\nprefix = »\"../a\"\n}", "not a prefix", "clusters/prod"},
		{"backup {\nbucket = \"etcd\"\nevery = »\"30s\"\n}", "too short", "1m"},
		{"backup {\nbucket = \"etcd\"\nevery = »\"hourly\"\n}", "not a length of time", "1h30m"},
		{"backup {\nbucket = \"etcd\"\nkeep = »\"10m\"\n}", "shorter than every", "one period"},
	} {
		m.text = planeWith(m.text)
		m.check(t, clusterOf("1.34.3")+`state "gcs" { bucket = "acme-state" }`)
	}
}

func TestBackupsNeedOnlyABucket(t *testing.T) {
	plane, _ := loadPlane(t, "1.34.3", planeWith(`backup { bucket = "etcd" }`))
	if b := plane.Backup; b.Prefix != "demo-project/a" || b.Every != time.Hour || b.Keep != 7*24*time.Hour {
		t.Errorf("got %+v", b)
	}
}
