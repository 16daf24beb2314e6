package etcd

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/files"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/google"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/host"
	"github.com/slipway-dev/slipway/schemas/node"
)

// idleHost is a machine on which no etcd runs. The peers in listening accept connections, and say nothing.
type idleHost struct {
	host.Host
	listening []string
}

func (h idleHost) Dial(_ context.Context, address string) (net.Conn, error) {
	if !slices.Contains(h.listening, address) {
		return nil, errors.New("connection refused")
	}
	conn, other := net.Pipe()
	return conn, other.Close()
}

func (idleHost) Kubeadm(context.Context, ...string) error   { return nil }
func (idleHost) Kubelet(context.Context, host.Action) error { return nil }
func (idleHost) KillEtcd(context.Context) error             { return nil }

func (idleHost) Etcdutl(context.Context, node.Config, ...string) (string, error) {
	return `{"revision": 7}`, nil
}

func newLocal(t *testing.T, present ...string) Local {
	l := Local{Host: idleHost{}, Root: files.Root(t.TempDir()), Name: "b"}
	l.Config.EtcdPeers = map[string]string{"a": "10.0.0.1", "b": "10.0.0.2", "c": "10.0.0.3"}
	for _, name := range present {
		must(t, l.Root.Write(name, []byte(name), 0o600))
	}
	return l
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want %q", err, text)
	}
}

const data = memberDir + "/wal/0.wal"

func TestOnlyARequestFoundsACluster(t *testing.T) {
	for _, tc := range []struct {
		name      string
		present   []string
		listening []string
		// state is the --initial-cluster-state that the boot leaves, and stage the last that it reports.
		state string
		stage node.Stage
	}{
		{name: "a blank disk waits", stage: node.Blank},
		{name: "so does one with an unfinished start", present: []string{memberDir + "/snap/db"}, stage: node.Blank},
		{name: "a request founds", present: []string{foundMark}, state: "new", stage: node.Starting},
		{
			name: "unless a peer runs", present: []string{foundMark}, listening: []string{"10.0.0.3:2379"},
			stage: node.Joining,
		},
		{name: "or there is data", present: []string{foundMark, data}, state: "existing", stage: node.Starting},
		{name: "or a restore holds it", present: []string{foundMark, data, holdMark}, stage: node.Held},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newLocal(t, tc.present...)
				l.Host = idleHost{listening: tc.listening}
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				defer cancel()
				var stage node.Stage
				_ = l.Prepare(ctx, func(s node.Stage, _ string) { stage = s }) // most cases wait for ever
				_, state, _ := strings.Cut(l.Root.Text(patchFile), stateFlag)
				if state, _, _ = strings.Cut(state, `"`); state != tc.state || stage != tc.stage {
					t.Errorf("the state is %q, and the stage %q", state, stage)
				}
				if l.Root.Exists(foundMark) != (tc.state == "new") {
					t.Error("a request to found must last until it is carried out, and no longer")
				}
				kept := append(l.Root.Glob(node.EtcdMount+"/aside-*/*/*"), l.Root.Glob(memberDir+"/*/*")...)
				if had := strings.Contains(fmt.Sprint(tc.present), memberDir); had != (len(kept) == 1) {
					t.Errorf("of the data, %q is left", kept)
				}
			})
		})
	}
}

func TestEtcdHasStoppedOnlyWhenBothPortsAreFree(t *testing.T) {
	for open, want := range map[string]string{
		"127.0.0.1:2379": "still listens", "10.0.0.2:2380": "still listens", "10.0.0.1:2380": "",
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLocal(t)
			l.Host = idleHost{listening: []string{open}}
			wantErr(t, l.stop(t.Context()), want)
		})
	}
}

func TestFoundIsRefusedOverDataOrBesideAPeer(t *testing.T) {
	wantErr(t, newLocal(t, data).Found(t.Context()), "not blank")
	l := newLocal(t)
	l.Host = idleHost{listening: []string{"10.0.0.1:2379"}}
	wantErr(t, l.Found(t.Context()), "another member runs etcd")
	if l.Root.Exists(foundMark) {
		t.Error("the mark is there")
	}
}

func TestARestoreReplacesTheDataOnlyAtABoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const fetched = fetchedDir + "ticket/wal/0.wal"
		l := newLocal(t, data, fetched)
		wantErr(t, l.Release("ticket"), "not held")
		must(t, l.Hold("token"))
		wantErr(t, l.Release("other"), "not held with that snapshot")
		if l.Root.Text(data) != data {
			t.Fatal("a request moved the data")
		}
		must(t, l.takeUpRestore(t.Context(), func(stage node.Stage, detail string) {
			if stage != node.Held || detail != "token" || l.HasData() {
				t.Errorf("it reports %s %s", stage, detail)
			}
			must(t, l.Release("ticket"))
			must(t, l.Release("ticket"))
		}))
		aside := l.Root.Glob(node.EtcdMount + "/aside-*/wal/0.wal")
		if l.Root.Text(data) != fetched || len(aside) != 1 || l.Root.Text(aside[0]) != data {
			t.Errorf("the data is %q, and %q is set aside", l.Root.Text(data), aside)
		}
		if loaded, err := l.Fetch(t.Context(), "ticket", "", "", ""); !loaded || err != nil {
			t.Errorf("a second fetch gives %v, %v", loaded, err)
		}
	})
}

func TestADamagedSnapshotIsRefused(t *testing.T) {
	l, digest := newLocal(t), sha256.Sum256([]byte("data"))
	for content, want := range map[string]string{
		"data" + string(digest[:]): "", "dada" + string(digest[:]): "checksum", "data": "checksum", "": "checksum",
	} {
		must(t, os.WriteFile(l.Root.Path("snapshot"), []byte(content), 0o600))
		revision, err := l.verify(t.Context(), "snapshot")
		if wantErr(t, err, want); err == nil && revision != 7 {
			t.Errorf("the revision is %d", revision)
		}
	}
}

func TestAVoterGoesOnlyIfAllThatStayVote(t *testing.T) {
	// A name in upper case is a voter's.
	for _, tc := range []struct{ members, keep, extra, err string }{
		{"A B C", "A B C", "", ""},
		{"A B C", "A", "B C", ""},
		{"A B c", "A B D", "c", ""},
		{"A b C", "A b", "", "b is not a voting member"},
		{"A C", "A B", "", "B is not a voting member"},
	} {
		var members []member
		for name := range strings.FieldsSeq(tc.members) {
			members = append(members, member{Member: node.Member{Name: name, Learner: name != strings.ToUpper(name)}})
		}
		extra, err := extraMembers(members, strings.Fields(tc.keep))
		wantErr(t, err, tc.err)
		if !slices.EqualFunc(extra, strings.Fields(tc.extra), func(m member, name string) bool {
			return m.Name == name
		}) {
			t.Errorf("keeping %s of %s removes %v", tc.keep, tc.members, extra)
		}
	}
	wantErr(t, newLocal(t).KeepMembers(t.Context(), []string{"a", "c"}), "cannot remove itself")
}

func TestOnlyTheClustersOwnOldSnapshotsExpire(t *testing.T) {
	now := time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC)
	p := place{folder: "etcd", owner: "p/demo"}
	snapshot := func(hours int, suffix, owner string) google.Object {
		at := now.Add(-time.Duration(hours) * time.Hour)
		return google.Object{Name: p.objectName(at, suffix), Metadata: map[string]string{
			node.SnapshotOwner: owner, node.SnapshotTaken: at.Format(time.RFC3339),
		}}
	}
	objects := []google.Object{
		snapshot(9, "", "p/demo"), snapshot(2, "", "p/demo"), snapshot(5, "-0a1b2c", "p/demo"),
		snapshot(20, "", "other/demo"), snapshot(21, "-copy", "p/demo"), {Name: p.objectName(now, "")},
	}
	for _, tc := range []struct {
		count, hours int
		expired      []int
	}{{1, 10, nil}, {1, 6, []int{0}}, {1, 1, []int{2, 0}}, {2, 0, []int{0}}, {10, 0, nil}} {
		p.keepCount, p.keepFor = tc.count, time.Duration(tc.hours)*time.Hour
		got := p.expired(objects, now)
		if !slices.EqualFunc(got, tc.expired, func(o google.Object, i int) bool { return o.Name == objects[i].Name }) {
			t.Errorf("keeping %d and %d hours deletes %v", tc.count, tc.hours, got)
		}
	}
}

func TestMembersTakeTurnsAtEachPeriodsSnapshot(t *testing.T) {
	l, nine := newLocal(t), time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC)
	l.Config.Backup = node.Backup{Bucket: "b", Every: time.Hour}
	for _, tc := range []struct {
		schedule Schedule
		after    time.Duration
		due      bool
	}{
		{Schedule{}, 59 * time.Second, false}, // it is the second member
		{Schedule{}, time.Minute, true},
		{Schedule{covered: nine.Add(-time.Hour)}, 59 * time.Minute, true},
		{Schedule{covered: nine}, 59 * time.Minute, false},
		{Schedule{notBefore: nine.Add(3 * time.Minute)}, 2 * time.Minute, false},
	} {
		if period, due := tc.schedule.due(l, nine.Add(tc.after)); due != tc.due || !period.Equal(nine) {
			t.Errorf("%+v after %s: %s, %v", tc.schedule, tc.after, period, due)
		}
	}
}
