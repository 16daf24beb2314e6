package nodes

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/node"
)

const (
	// agentTimeout covers the agent's own limit for a request, and a slow report of the answer.
	agentTimeout = 4 * time.Minute
	// transferTimeout covers moving a snapshot of etcd's largest size.
	transferTimeout = 15 * time.Minute
)

// agent sends requests to the agents on the control-plane machines. A machine holds one request at a time.
type agent interface {
	// ask has a machine carry out a request, and returns the result. If the agent says no, the error is a refusal.
	// If it says nothing within the limit, the error is a timeoutError.
	ask(
		ctx context.Context, monitor schemas.Monitor, limit time.Duration, id string, op node.Op, args ...string,
	) (string, error)
	// withdraw removes a request that a killed run may have left on a machine.
	withdraw(ctx context.Context, id string) error
}

// ask sends a request that is quick and has no result.
func (p *Provider) ask(ctx context.Context, monitor schemas.Monitor, id string, op node.Op, args ...string) error {
	_, err := p.agent.ask(ctx, monitor, min(p.bootTimeout, agentTimeout), id, op, args...)
	return err
}

// refusal is an agent's answer that it could not carry out a request.
type refusal struct {
	machine string
	op      node.Op
	cause   string
}

func (r refusal) Error() string { return fmt.Sprintf("%s refused %q: %s", r.machine, r.op, r.cause) }

func isRefusal(err error) bool { return errors.As(err, &refusal{}) }

// isNotUploaded reports whether a snapshot failed only at the upload, so that it is on the boot disk.
func isNotUploaded(err error) bool {
	return isRefusal(err) && strings.Contains(err.Error(), node.NotUploaded)
}

// metadataAgent puts each request in the instance's metadata, and finds the answer in the machine's report.
type metadataAgent struct {
	setRequest func(ctx context.Context, id, key, text string) error
	machine    func(ctx context.Context, id string) (machine, error)
}

func (a metadataAgent) ask(
	ctx context.Context, monitor schemas.Monitor, limit time.Duration, id string, op node.Op, args ...string,
) (result string, err error) {
	request, name := node.Request{ID: uuid.NewString(), Op: op, Args: args}, path.Base(id)
	if err := a.setRequest(ctx, id, node.RequestKey, request.String()); err != nil {
		return "", err
	}
	err = poll(ctx, monitor, limit, func() (string, error) {
		m, err := a.machine(ctx, id)
		switch answer := m.report.Answer; {
		case err != nil || answer.ID != request.ID:
			return fmt.Sprintf("waiting for %s to answer %q", name, op), err
		case answer.Error != "":
			return "", refusal{name, op, answer.Error}
		default:
			result = answer.Result
			return "", nil
		}
	})
	// Withdraw the request even after an interrupt, so that a later boot does not carry it out.
	return result, errors.Join(err, a.withdraw(context.WithoutCancel(ctx), id))
}

func (a metadataAgent) withdraw(ctx context.Context, id string) error {
	return a.setRequest(ctx, id, node.RequestKey, "")
}
