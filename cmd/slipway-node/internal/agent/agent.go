// Package agent boots a machine into its cluster, says how that goes, and stays to look after it.
package agent

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/files"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/google"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/host"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/kube"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/retry"
	"github.com/slipway-dev/slipway/schemas/node"
)

// Options are what an agent works with.
type Options struct {
	Host    host.Host
	Google  *google.Client
	Root    files.Root
	Console io.Writer
	// GrantTimeout is how long a refusal by Google is taken for a grant that has yet to take effect.
	GrantTimeout time.Duration
	// RetryDelay is the pause between a failed boot and the next attempt.
	RetryDelay time.Duration
}

type agent struct {
	Options
	// life ends only with the program. Work that outlasts an attempt runs under it.
	life    context.Context
	reports *reporter
	// serving is the last attempt that came as far as the etcd disk. Requests and backups use its settings, since newer
	// metadata may name a version and keys that are not in use yet.
	serving      atomic.Pointer[attempt]
	startServing sync.Once
}

// attempt is one try to boot, with the metadata of its start.
type attempt struct {
	*agent
	name     string
	metadata map[string]string
	config   node.Config
	caPEM    []byte
	// admin calls a control-plane machine's own API server.
	admin *kube.Client
}

// Run boots the machine, and returns when ctx ends. Each attempt reads the metadata anew, so a machine recovers once
// the cause of a failure is mended.
func Run(ctx context.Context, o Options) {
	a := &agent{Options: o, life: ctx, reports: newReporter()}
	log.SetOutput(io.MultiWriter(&a.reports.tail, o.Console))
	a.reports.update(func(r *node.Report) { r.RanEtcd = a.Root.Exists(ranEtcdMark) })
	go a.reports.publish(ctx)
	go a.sendLogs(ctx)
	for ctx.Err() == nil {
		err := (&attempt{agent: a}).boot(retry.WithObserver(ctx, a.reports.detail))
		if err == nil {
			a.reports.enter(node.Ready, "")
			break
		}
		a.reports.fail(err)
		retry.Sleep(ctx, a.RetryDelay)
	}
	<-ctx.Done()
}

func (a *attempt) boot(ctx context.Context) error {
	a.reports.enter(node.Installing, "")
	if err := a.load(ctx); err != nil {
		return err
	}
	if err := a.Host.Install(ctx, a.config); err != nil {
		return err
	}
	a.reports.enter(node.Configuring, "")
	if err := a.Host.Configure(ctx, a.config, a.name); err != nil {
		return err
	}
	if err := a.Root.Write(node.CACertFile, a.caPEM, 0o644); err != nil {
		return err
	}
	bootRole := a.bootWorker
	if a.config.Role == node.ControlPlane {
		bootRole = a.bootControlPlane
	}
	return whileRunning(ctx, a.kubeletCrash, bootRole)
}

func (a *attempt) load(ctx context.Context) error {
	var id string
	err := retry.For(ctx, time.Minute, "reading the metadata", func() (err error) {
		if a.name, err = a.Google.Metadata.GetWithContext(ctx, "instance/name"); err != nil {
			return err
		}
		if id, err = a.Google.Metadata.GetWithContext(ctx, "instance/id"); err != nil {
			return err
		}
		a.metadata, err = a.Google.Attributes(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if a.config, err = node.ParseConfig(a.metadata[node.EnvKey]); err != nil {
		return err
	}
	a.reports.sendTo(a.Google.Bucket(a.config.Bucket), a.config.Role, id)
	if err := a.config.Check(); err != nil {
		return err
	}
	for _, key := range []string{node.KubeadmKey, node.KubeletKey} {
		if _, err := a.attribute(key); err != nil {
			return err
		}
	}
	a.caPEM, err = decodePEM("CA_CERT", a.config.CACert)
	return err
}

func (a *attempt) attribute(key string) (string, error) {
	text, found := a.metadata[key]
	if !found {
		return "", fmt.Errorf("the metadata has no key %q", key)
	}
	return text, nil
}

func decodePEM(variable, text string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("kube-env: %s: %w", variable, err)
	}
	return data, nil
}
