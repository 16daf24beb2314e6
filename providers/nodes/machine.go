package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/node"
)

// maxReport is how much of a report is read. A worker can write an object of any size.
const maxReport = 64 << 10

const (
	// booting is the stage of a running machine that has not reported since it was started.
	booting node.Stage = "booting"
	// unread is, in a status, the stage of a running machine whose report cannot be read.
	unread node.Stage = "unknown"
)

// machine is an instance and, while it runs, what it reports.
type machine struct {
	id string
	gce.Machine
	// bucket is the cluster's own, as the machine's kube-env names it.
	bucket string
	role   node.Role
	report node.Report
}

func (p *Provider) machine(ctx context.Context, id string) (m machine, err error) {
	m.id = id
	if m.Machine, err = p.cloud.Machine(ctx, id); err != nil || !m.Running {
		return m, err
	}
	config, _ := node.ParseConfig(m.Metadata[node.EnvKey]) // if it is damaged, the serial log says so
	if m.bucket, m.role = config.Bucket, config.Role; m.bucket == "" {
		m.report, err = p.scriptReport(ctx, m)
		return m, err
	}
	data, err := p.cloud.ReadObject(ctx, m.bucket, config.Role.ReportObject(m.UID), maxReport)
	if err != nil && !errors.Is(err, schemas.ErrNoBlob) {
		return m, err
	}
	if json.Unmarshal(data, &m.report) != nil {
		m.report = node.Report{}
	}
	if m.report.Written.Before(m.Stopped) {
		m.report = node.Report{RanEtcd: m.report.RanEtcd}
	}
	return m, nil
}

func (p *Provider) machines(ctx context.Context, ids []string) ([]machine, error) {
	return parallelMap(ctx, ids, p.machine)
}

func (m machine) name() string { return path.Base(m.id) }

func (m machine) stage() node.Stage {
	switch {
	case !m.Exists:
		return "missing"
	case !m.Running:
		return "not running"
	}
	return cmp.Or(m.report.Stage, booting)
}

// bootStatus returns the stage and its detail, as users see them.
func (m machine) bootStatus() string {
	return gce.Printable(strings.TrimSuffix(string(m.stage())+": "+m.report.Detail, ": "))
}

// etcdIsDown reports whether a control-plane machine has booted, and its member has no quorum.
func (m machine) etcdIsDown() bool { return m.stage() == node.Ready && len(m.report.Etcd) == 0 }

func namesOf(ids []string) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = path.Base(id)
	}
	return names
}
