package nodes

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// loadedTicket is the restore whose data the fake agents claim to have loaded.
const loadedTicket = "done"

func inYear(year int) time.Time { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }

// secretVersions has the time when each was made. The others are destroyed.
var secretVersions = map[string]time.Time{
	"key/versions/1": inYear(1990), "key/versions/2": inYear(1991), "key/versions/3": inYear(1999),
}

func TestARestoreNeedsASnapshotThatTheClusterCanRead(t *testing.T) {
	const kms = "ring/cryptoKeys/k"
	target := kinds.RestoreTarget{KubernetesVersion: "1.34.3", CipherSecret: "key", KMSKeys: []string{kms}}
	for _, tc := range []struct{ name, version, key, ciphers, want, err string }{
		{"a later patch", "1.34.9", kms, "1=key/versions/1", "[{1 key/versions/1}]", ""},
		{
			"two keys", "1.33.0", "ca", "2=key/versions/2 1=key/versions/1",
			"[{2 key/versions/2} {1 key/versions/1}]", "",
		},
		{"a later minor", "1.35.0", "ca", "1=key/versions/1", "", "raise kubernetes_version"},
		{"two minors before", "1.32.0", "ca", "1=key/versions/1", "", "1.34.3 skips a minor version"},
		{"an unknown KMS key", "1.34.3", kms + "2", "1=key/versions/1", "", "read_kms_keys"},
		{"no metadata", "1.34.3", "ca", "", "", "does not name an encryption key of this cluster"},
		{"another secret", "1.34.3", "ca", "1=other/versions/1", "", "does not name an encryption key"},
		{"text after the version", "1.34.3", "ca", "1=key/versions/1\nX", "", "does not name an encryption key"},
		{"a destroyed key", "1.34.3", "ca", "1=key/versions/9", "", "key/versions/9, has been destroyed since"},
		{"a key that was made again", "1.34.3", "ca", "1=key/versions/3", "", "has been destroyed since"},
	} {
		run(t, tc.name, func(c *cluster) {
			restore, err := c.NewRestore(c.Context(), kinds.Snapshot{
				Object: "etcd/x.db", Generation: 7, Taken: inYear(1995),
				KubernetesVersion: tc.version, Keys: []string{tc.key}, Ciphers: tc.ciphers,
			}, target)
			if wantErr(c, err, tc.err); err == nil {
				got := fmt.Sprintln(restore.Object, restore.Generation, restore.Ciphers)
				wantEqual(c, "the restore", got, "etcd/x.db 7 "+tc.want+"\n")
			}
		})
	}
}

func TestFetchingASnapshotWaitsForEveryAgent(t *testing.T) {
	for _, tc := range []struct {
		name, ticket string
		edit         func(*instance)
		loaded       bool
		err          string
	}{
		{"a healthy cluster", "t", func(*instance) {}, false, ""},
		{"a restore that resumes", loadedTicket, func(i *instance) { i.report = "restoring x" }, true, ""},
		{"a blank disk", "t", blankDisk, false, ""},
		{
			"a failed boot with an agent", "t",
			func(i *instance) { i.report, i.etcdUp = "failed etcd", false }, false, "",
		},
		{
			"one without", "t", func(i *instance) { i.report, i.silent = "failed no key", true }, false,
			"its boot failed: no key",
		},
		{"a stopped machine", "t", func(i *instance) { i.stopped = true }, false, "cp-1: not running"},
	} {
		run(t, tc.name, func(c *cluster) {
			c.addControlPlane(3)
			c.edit(tc.edit, "cp-1")
			restore := kinds.Restore{Ticket: tc.ticket, Object: "etcd/x.db", Generation: 7}
			loaded, err := c.FetchSnapshot(c.Context(), c.monitor, controlPlaneIDs(3), restore)
			wantErr(c, err, tc.err)
			wantEqual(c, "loaded", loaded, tc.loaded)
			if tc.err == "" {
				c.wantLog("cp-0: fetch " + tc.ticket + " etcd/x.db 7")
			} else {
				c.wantLog("")
			}
		})
	}
}

func TestEveryMachineIsHeldAndTheFirstIsReleasedFirst(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.addControlPlane(2)
		c.edit(func(i *instance) { i.report = "restoring an-earlier-token" }, "cp-0", "cp-1")
		c.must(c.HoldMembers(c.Context(), c.monitor, controlPlaneIDs(2)))
		slices.Sort(c.log) // the machines are held in parallel
		c.wantLog("cp-0 is restoring, cp-0: hold, cp-1 is restoring, cp-1: hold, reset cp-0, reset cp-1")

		c.log = nil
		c.must(c.ReleaseMembers(c.Context(), c.monitor, controlPlaneIDs(2), kinds.Restore{Ticket: "t"}))
		c.wantLog("cp-0: release t, cp-1: release")
	})
}

func TestARefusalStopsAHoldOrARelease(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.addControlPlane(2)
		c.instances["cp-0"].refuses = map[string]string{"hold": "no disk", "release": "nothing was fetched"}
		wantErr(c, c.HoldMembers(c.Context(), c.monitor, controlPlaneIDs(1)), "no disk")
		wantErr(c, c.ReleaseMembers(c.Context(), c.monitor, controlPlaneIDs(2), kinds.Restore{}), "nothing was fetched")
		c.wantLog("")
	})
}

func TestServingAndNeverStarted(t *testing.T) {
	blank := func(c *cluster) { c.edit(blankDisk, c.etcd...) }
	for _, tc := range []struct {
		name                                  string
		arrange                               func(*cluster)
		serving, neverStarted, neverWhenAsked bool
	}{
		{"healthy", func(*cluster) {}, true, false, false},
		{"the first is down", func(c *cluster) { c.instances["cp-0"].stopped = true }, true, false, false},
		{"no quorum", func(c *cluster) { c.edit(blankDisk, "cp-0", "cp-1") }, false, false, false},
		{"blank", blank, false, true, true},
		{
			"blank, and one is stopped", func(c *cluster) { blank(c); c.instances["cp-0"].stopped = true },
			false, true, false,
		},
		{"unreadable", func(c *cluster) { blank(c); c.faults["read"] = errInjected }, false, false, false},
	} {
		run(t, tc.name, func(c *cluster) {
			c.addControlPlane(3)
			tc.arrange(c)
			wantEqual(c, "Serving", c.Serving(c.Context(), *c.recorded), tc.serving)
			wantEqual(c, "NeverStarted", c.NeverStarted(c.Context(), controlPlaneIDs(3), false), tc.neverStarted)
			wantEqual(c, "NeverStarted, asked", c.NeverStarted(c.Context(), controlPlaneIDs(3), true),
				tc.neverWhenAsked)
		})
	}
}

func TestCatchUpDropsOnlyJoinTokensThatWereRotatedOut(t *testing.T) {
	simulate(t, func(c *cluster) {
		ours := map[string]string{"slipway.dev/cluster": "demo"}
		for name, annotations := range map[string]map[string]string{"current": ours, "old": ours, "users": nil} {
			c.add(&corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name, Annotations: annotations},
				Type:       corev1.SecretTypeBootstrapToken,
			})
		}
		key := kinds.Identity{Kind: "Secret", Namespace: "kube-system", Name: "current"}.Key()
		c.must(c.CatchUp(c.Context(), c.monitor, kinds.Restore{},
			[]schemas.Record{{Address: schemas.Address{Key: key}}}))
		left, err := c.api.CoreV1().Secrets("").List(c.Context(), metav1.ListOptions{})
		c.must(err)
		var names []string
		for _, secret := range left.Items {
			names = append(names, secret.Name)
		}
		slices.Sort(names)
		wantEqual(c, "the tokens left", strings.Join(names, " "), "current users")
	})
}

func TestCatchUpRebootsTheWorkersThatAreNewerThanTheSnapshot(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.addPool(pool("v1", 3, "a"))
		c.deleteNode("w-1")
		c.deleteNode("w-2")
		c.instances["w-2"].report = "joining"
		group := schemas.Record{Address: schemas.Address{Type: kinds.ManagedGroupKind.Type}, ID: groupID("a")}
		c.must(c.CatchUp(c.Context(), c.monitor, kinds.Restore{}, []schemas.Record{group}))
		c.wantLog("reset w-1")
		wantEqual(c, "w-1 has a Node", c.node("w-1") != nil, true)
	})
}

func TestCatchUpRewritesSecretsOnlyAfterARotation(t *testing.T) {
	first, second := kinds.Cipher{Version: "key/versions/1"}, kinds.Cipher{Version: "key/versions/2"}
	for _, tc := range []struct {
		name     string
		snapshot []kinds.Cipher
		recorded kinds.Cipher
		rewrites int
	}{
		{"the same key", []kinds.Cipher{first}, first, 0},
		{"a newer key", []kinds.Cipher{first}, second, 1},
		{"a snapshot from the middle of a rotation", []kinds.Cipher{second, first}, second, 1},
	} {
		run(t, tc.name, func(c *cluster) {
			c.add(secret("a"))
			records := []schemas.Record{
				{Attrs: schemas.Encode(kinds.Token{Stored: kinds.Stored{Secret: "key", Version: tc.recorded.Version}})},
				{Attrs: schemas.Encode(kinds.Token{Stored: kinds.Stored{Secret: "ca", Version: "ca/versions/5"}})},
			}
			c.must(c.CatchUp(c.Context(), c.monitor, kinds.Restore{Ciphers: tc.snapshot}, records))
			wantEqual(c, "the rewrites", c.secretUpdates(), tc.rewrites)
		})
	}
}
