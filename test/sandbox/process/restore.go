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

// marks are what a restore leaves on an etcd disk. Host.mu guards them.
type marks struct {
	hold string
	// fetched and restored are tickets. next is the folder of the data that was fetched.
	fetched, restored, next string
}

// withMarks runs do under the lock.
func (r *replica) withMarks(do func(*marks)) {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	m := r.host.marks[r.disk]
	do(&m)
	r.host.marks[r.disk] = m
}

func (r *replica) readMarks() (m marks) {
	r.withMarks(func(now *marks) { m = *now })
	return m
}

func (r *replica) fetch(ctx context.Context, ticket, object, generation string) (answer string, err error) {
	switch m := r.readMarks(); ticket {
	case m.restored:
		return "loaded", nil
	case m.fetched:
		return "", nil
	}
	data, err := r.storage(ctx, http.MethodGet, r.objectURL(object)+"?alt=media&generation="+generation, "", nil, http.StatusOK)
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
	r.withMarks(func(m *marks) { m.fetched, m.next = ticket, dir })
	return "", os.Remove(r.path(file))
}

// release ends a hold. With a ticket, what was fetched becomes a cluster of this member alone.
func (r *replica) release(ticket string) (err error) {
	r.withMarks(func(m *marks) {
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

// takeUpRestore is the boot's part: it sets the data of a held member aside, waits, and takes what was released to it.
func (r *replica) takeUpRestore(ctx context.Context) {
	if word := r.readMarks().hold; word != "" {
		r.withMarks(func(*marks) { delete(r.host.stores, r.disk) })
		r.publish("etcd", "")
		r.report("restoring " + word)
		for r.readMarks().hold != "" {
			if !program.Sleep(ctx, program.Poll) {
				return
			}
		}
	}
	r.withMarks(func(m *marks) {
		if m.restored != "" && m.fetched == "" && m.next != "" {
			r.host.stores[r.disk], m.next = r.newStore(m.next), ""
		}
	})
}
