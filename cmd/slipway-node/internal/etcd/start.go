package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/host"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/retry"
	"github.com/slipway-dev/slipway/schemas/node"
)

const (
	memberDir = node.EtcdDataDir + "/member"
	// foundMark says that Slipway has asked this machine to start a new cluster.
	foundMark = node.EtcdMount + "/found"
	patchFile = node.PatchesDir + "/etcd+json.json"

	poll = 200 * time.Millisecond
)

// Enter reports that the boot has reached a stage.
type Enter func(stage node.Stage, detail string)

// HasData reports whether etcd has run on the disk. It makes its log's folder in one step, and takes data without one
// as new.
func (l Local) HasData() bool { return l.Root.Exists(memberDir + "/wal") }

// Found lets the boot start a new cluster.
func (l Local) Found(ctx context.Context) error {
	switch {
	case l.HasData():
		return errors.New("the etcd disk is not blank")
	case l.peerListens(ctx):
		return errors.New("another member runs etcd")
	}
	return l.Root.Write(foundMark, nil, 0o644)
}

// Prepare returns once the disk holds a member's data, and etcd's manifest is written. It may have started the kubelet.
func (l Local) Prepare(ctx context.Context, enter Enter) error {
	if err := l.takeUpRestore(ctx, enter); err != nil {
		return err
	}
	if err := l.checkMembership(ctx); err != nil {
		return err
	}
	if !l.HasData() {
		if err := l.startBlank(ctx, enter); err != nil {
			return err
		}
	}
	if err := l.Root.Remove(foundMark); err != nil {
		return err
	}
	enter(node.Starting, "")
	// The manifest that stays can never found a cluster. A joiner keeps its own, as a restart would stall two members.
	cluster := l.joinedCluster()
	if cluster == "" {
		if err := l.stop(ctx); err != nil {
			return err
		}
	}
	return l.writeManifest(ctx, "existing", cmp.Or(cluster, l.alone()))
}

// checkMembership compares the disk's data with what the other members know, if they have a quorum.
func (l Local) checkMembership(ctx context.Context) error {
	if !l.HasData() {
		return nil
	}
	switch view, err := l.askPeers(ctx); {
	case err != nil:
		return ctx.Err()
	case view.own == nil:
		// To come back unasked could cost the quorum, since a removed machine is about to be deleted.
		return errors.New("this machine was removed from etcd: to bring it back, replace it and its etcd disk")
	case view.own.Learner: // an unfinished join
		return l.setDataAside(ctx)
	}
	return nil
}

// startBlank joins the peers that run, or starts a new cluster once it is asked to.
func (l Local) startBlank(ctx context.Context, enter Enter) error {
	if err := l.setDataAside(ctx); err != nil {
		return err
	}
	// The mark is read first, so that a peer which starts meanwhile is still joined.
	asked, joining := l.Root.Exists(foundMark), l.peerListens(ctx)
	for ; !asked && !joining; asked, joining = l.Root.Exists(foundMark), l.peerListens(ctx) {
		if enter(node.Blank, ""); !retry.Sleep(ctx, poll) {
			break
		}
	}
	if ctx.Err() != nil { // every peer looks silent then
		return ctx.Err()
	}
	state, cluster := "new", l.alone()
	if joining {
		enter(node.Joining, "")
		state = "existing"
		if err := l.Root.Remove(foundMark); err != nil {
			return err
		}
		if err := retry.For(ctx, 10*time.Minute, "joining etcd", func() (err error) {
			cluster, err = l.addLearner(ctx)
			return err
		}); err != nil {
			return err
		}
	} else {
		enter(node.Starting, "")
	}
	if err := l.writeManifest(ctx, state, cluster); err != nil {
		return err
	}
	if err := host.InitPhase(ctx, l.Host, "kubelet-start"); err != nil {
		return err
	}
	return retry.For(ctx, 10*time.Minute, "waiting for etcd to start and vote", func() error {
		if !l.HasData() {
			return errors.New("it has written no data yet; the kubelet may still be pulling its image")
		}
		return l.BecomeVoter(ctx)
	})
}

// patch adds an argument to etcd's command.
type patch struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

const (
	stateFlag   = "--initial-cluster-state="
	clusterFlag = "--initial-cluster="
)

// writeManifest has kubeadm write etcd's manifest. etcd reads state and cluster only when it has no data.
func (l Local) writeManifest(ctx context.Context, state, cluster string) error {
	const command = "/spec/containers/0/command/-"
	data, err := json.Marshal([]patch{{"add", command, stateFlag + state}, {"add", command, clusterFlag + cluster}})
	if err == nil {
		err = l.Root.Write(patchFile, data, 0o644)
	}
	if err != nil {
		return err
	}
	return host.InitPhase(ctx, l.Host, "etcd", "local")
}

// joinedCluster returns the --initial-cluster of the present manifest, or "" if that could found a cluster.
func (l Local) joinedCluster() string {
	var patches []patch
	err := json.Unmarshal([]byte(l.Root.Text(patchFile)), &patches)
	if err != nil || len(patches) != 2 || patches[0].Value != stateFlag+"existing" {
		return ""
	}
	return strings.TrimPrefix(patches[1].Value, clusterFlag)
}

// stop ends etcd. A kubelet that has not reached an API server yet never ends a pod, even one whose manifest is gone.
func (l Local) stop(ctx context.Context) error {
	if err := l.Host.Kubelet(ctx, host.Stop); err != nil {
		return err
	}
	if err := l.Root.Remove(node.ManifestsDir + "/etcd.yaml"); err != nil {
		return err
	}
	return retry.For(ctx, 2*time.Minute, "stopping etcd", func() error {
		err := l.Host.KillEtcd(ctx)
		// etcd closes the peers' port last, seconds later if it has peers, and the next one exits while it is taken.
		if err == nil && (l.listens(ctx, self, clientPort) || l.listens(ctx, l.Config.EtcdPeers[l.Name], peerPort)) {
			return errors.New("it still listens")
		}
		return cmp.Or(err, ctx.Err())
	})
}

// setDataAside stops the control plane and makes the disk blank. What was there stays on it under another name.
func (l Local) setDataAside(ctx context.Context) error {
	if err := l.stop(ctx); err != nil {
		return err
	}
	const pods = node.ManifestsDir + "/kube-"
	err := l.Root.Remove(pods+"apiserver.yaml", pods+"controller-manager.yaml", pods+"scheduler.yaml")
	if err != nil || !l.Root.Exists(memberDir) {
		return err
	}
	return l.Root.Rename(memberDir, fmt.Sprint(node.EtcdMount, "/aside-", time.Now().Unix()))
}
