package process

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

// restoreState is what a restore has left on an etcd disk. Host.mu guards it.
type restoreState struct {
	hold string
	// fetched and restored hold the ticket that identifies a restore. next is the folder of the fetched data.
	fetched, restored, next string
}

// withRestoreState lets do change the disk's restore state, with the lock held.
func (r *replica) withRestoreState(do func(*restoreState)) {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	m := r.host.restoreState[r.disk]
	do(&m)
	r.host.restoreState[r.disk] = m
}

func (r *replica) readRestoreState() (m restoreState) {
	r.withRestoreState(func(now *restoreState) { m = *now })
	return m
}

func (r *replica) fetch(ctx context.Context, ticket, object, generation string) (answer string, err error) {
	switch m := r.readRestoreState(); ticket {
	case m.restored:
		return "loaded", nil
	case m.fetched:
		return "", nil
	}
	data, err := r.storage(ctx, http.MethodGet, r.objectURL(object)+"?alt=media&generation="+generation, "", nil,
		http.StatusOK)
	if err != nil {
		return "", err
	}
	const file = snapshots + "/fetched"
	if err := r.write(file, data); err != nil {
		return "", err
	}
	revision, err := r.verifySnapshot(ctx, r.path(file))
	if err != nil {
		return "", err
	}
	dir, url := filepath.Join(r.host.dir, "etcd-"+rand.Text()), "https://"+r.site.Address+":2380"
	if _, err := r.etcdTool(ctx, "etcdutl", "snapshot", "restore", r.path(file), "--data-dir="+dir, "--name="+r.Name,
		"--initial-cluster="+r.Name+"="+url, "--initial-advertise-peer-urls="+url, "--initial-cluster-token="+ticket,
		"--mark-compacted", fmt.Sprint("--bump-revision=", time.Now().Unix()*100_000-revision)); err != nil {
		return "", err
	}
	r.withRestoreState(func(m *restoreState) { m.fetched, m.next = ticket, dir })
	return "", os.Remove(r.path(file))
}

// release lets a held member boot on. With a ticket, it starts a new cluster of one from the snapshot that it fetched.
func (r *replica) release(ticket string) (err error) {
	r.withRestoreState(func(m *restoreState) {
		switch {
		case ticket == "" || ticket == m.restored:
		case m.hold == "" || m.fetched != ticket:
			err = errors.New("it is not held with that snapshot fetched")
			return
		default:
			m.fetched, m.restored = "", ticket
		}
		m.hold = ""
	})
	return err
}

// resumeRestore runs at boot. If the member is held for a restore, it sets its data aside and waits to be released. It
// then takes up the fetched snapshot, if it was released with one.
func (r *replica) resumeRestore(ctx context.Context) {
	if word := r.readRestoreState().hold; word != "" {
		r.withRestoreState(func(*restoreState) { delete(r.host.etcdClusters, r.disk) })
		r.publish("etcd", "")
		r.report("restoring " + word)
		for r.readRestoreState().hold != "" {
			if !program.Sleep(ctx, program.Poll) {
				return
			}
		}
	}
	r.withRestoreState(func(m *restoreState) {
		if m.restored != "" && m.fetched == "" && m.next != "" {
			r.host.etcdClusters[r.disk], m.next = r.newEtcdCluster(m.next), ""
		}
	})
}
