package nodes

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

// logsTimeout is how long an agent has to send a log.
const logsTimeout = 20 * time.Second

// Instances lists the machines that state knows of, or whose groups it knows of.
func (p *Provider) Instances(ctx context.Context, records []schemas.Record) (all []kinds.Located, err error) {
	var groups []string
	byID := map[string]schemas.Record{}
	for _, record := range records {
		switch record.Address.Type {
		case kinds.InstanceKind.Type:
			all = append(all, kinds.Located{ID: record.ID, Record: record})
		case kinds.ManagedGroupKind.Type:
			groups, byID[record.ID] = append(groups, record.ID), record
		}
	}
	workers, err := p.workers(ctx, groups, nil)
	for _, w := range workers {
		all = append(all, kinds.Located{ID: w.ID, Record: byID[w.group]})
	}
	return all, err
}

// MachineLog returns the last lines of a unit's log. If the agent cannot be asked, it returns those of the
// serial console, and says why.
func (p *Provider) MachineLog(ctx context.Context, id, unit string, lines int) (text, instead string, err error) {
	m, err := p.machine(ctx, id)
	switch {
	case err != nil && !m.Exists:
		return "", "", err
	case !m.Exists:
		return "", "", fmt.Errorf("%s does not exist: `slipway status` says why", m.name())
	case !m.Running:
		return "", "", fmt.Errorf("%s is not running, and Google keeps no console of a stopped machine: "+
			"`slipway status` says what to do", m.name())
	case m.bucket == "":
		instead = "it runs no agent"
	case err != nil:
		instead = "this identity may not read its reports"
	case slices.Contains(node.Pods, unit) && m.role != node.ControlPlane:
		return "", "", fmt.Errorf("%s is a worker, and only the control plane runs %s", m.name(), unit)
	case m.stage() == booting:
		instead = "its agent has not reported"
	default:
		switch text, err = p.askForLog(ctx, m, node.LogRequest{ID: uuid.NewString(), Unit: unit, Lines: lines}); {
		case err == nil || ctx.Err() != nil:
			return gce.Printable(text), "", err
		case gce.IsDenied(err):
			instead = "only an operator may ask its agent"
		case isTimeout(err):
			instead = "its agent does not answer"
		default:
			instead = "its agent cannot be asked: " + err.Error()
		}
	}
	text, err = p.cloud.SerialTail(ctx, id, lines)
	return strings.TrimPrefix(text+"\n", "\n"), instead, err
}

func (p *Provider) askForLog(ctx context.Context, m machine, request node.LogRequest) (text string, err error) {
	if err := p.cloud.SetRequest(ctx, m.id, node.LogsKey, request.String()); err != nil {
		return "", err
	}
	object := node.LogsPrefix + request.ID
	err = poll(ctx, schemas.Unwatched{}, logsTimeout, func() (string, error) {
		data, err := p.cloud.ReadObject(ctx, m.bucket, object, node.MaxLog)
		if text = string(data); errors.Is(err, schemas.ErrNoBlob) {
			return "waiting for " + path.Base(m.id), nil
		}
		return "", err
	})
	// A request that stays does no harm, and the bucket deletes an answer after a day.
	ctx = context.WithoutCancel(ctx)
	_ = p.cloud.SetRequest(ctx, m.id, node.LogsKey, "")
	answers := p.bucket(kinds.Backups{Bucket: m.bucket})
	if blobs, _, _ := answers.List(ctx, object); len(blobs) > 0 {
		_ = answers.Delete(ctx, object, blobs[0].Generation)
	}
	return text, err
}
