package nodes

// This file holds all that the package knows of the protocol of the agent on a machine. docs/boot.md describes it.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	// agentTimeout covers the agent's own limit for a request, and its wait for quota to publish the answer.
	agentTimeout = 4 * time.Minute
	// transferTimeout covers moving a snapshot of etcd's largest size.
	transferTimeout = 15 * time.Minute
)

// agent sends requests to the agents on the control-plane machines. A machine holds one request at a time.
type agent interface {
	// ask has a machine carry out a request, and returns the result. If the agent says no, the error is a refusal.
	// If it says nothing within the limit, the error is a timeoutError.
	ask(ctx context.Context, monitor schemas.Monitor, limit time.Duration, id string, r request) (string, error)
	// withdraw removes a request that a killed run may have left on a machine.
	withdraw(ctx context.Context, id string) error
}

// ask sends a request that is quick and has no result.
func (p *Provider) ask(ctx context.Context, monitor schemas.Monitor, id string, r request) error {
	_, err := p.agent.ask(ctx, monitor, min(p.bootTimeout, agentTimeout), id, r)
	return err
}

// request is a verb and its arguments, with spaces between.
type request string

const (
	// requestCheck succeeds if the machine's etcd has a quorum and its API server is ready.
	requestCheck request = "check"
	// requestQuorum succeeds if the machine's etcd has a quorum.
	requestQuorum request = "quorum"
	// requestFound starts a new, empty etcd cluster.
	requestFound request = "found"
	// requestSnapshot saves a snapshot. The result is the object's name, or empty if the machine knows no bucket.
	requestSnapshot request = "snapshot"
	// requestRelease ends a hold. The machine is then blank, and joins the others.
	requestRelease request = "release"
)

// requestKeepMembers removes every other member from etcd.
func requestKeepMembers(names []string) request {
	return request("keep-members " + strings.Join(names, " "))
}

// requestFetch downloads and checks a snapshot. The result is resultLoaded if that is etcd's data already.
func requestFetch(r kinds.Restore) request {
	return request(fmt.Sprint("fetch ", r.Ticket, " ", r.Object, " ", r.Generation))
}

const resultLoaded = "loaded"

// requestHold has the machine set its etcd data aside at its next boot, and report stageHeld with this token.
func requestHold(token string) request { return request("hold " + token) }

// requestReleaseWith ends a hold, and starts etcd from the snapshot that was fetched for this restore.
func requestReleaseWith(r kinds.Restore) request { return requestRelease + request(" "+r.Ticket) }

func (r request) verb() string {
	verb, _, _ := strings.Cut(string(r), " ")
	return verb
}

// refusal is an agent's answer that it could not carry out a request.
type refusal struct{ machine, verb, cause string }

func (r refusal) Error() string { return fmt.Sprintf("%s refused %q: %s", r.machine, r.verb, r.cause) }

func isRefusal(err error) bool { return errors.As(err, &refusal{}) }

// isNotUploaded reports whether a requestSnapshot failed only at the upload, so the snapshot is on the boot disk.
func isNotUploaded(err error) bool {
	return err != nil && strings.Contains(err.Error(), "not uploaded: ")
}

// The stages of a boot that matter to this package.
const (
	stageBlank    = "waiting-for-etcd" // the etcd disk is blank
	stageHeld     = "restoring"        // the data is set aside, and etcd waits for requestRelease
	stageStarting = "starting"
	stageJoining  = "joining"
	stageReady    = "ready"
	stageFailed   = "failed"
)

// bootStatus returns the stage and its detail, as users see them.
func (m machine) bootStatus() string {
	switch {
	case !m.Exists:
		return "missing"
	case !m.Running:
		return "not running"
	}
	return cmp.Or(m.Reports["boot"], "booting")
}

func (m machine) stage() string {
	stage, _, _ := strings.Cut(m.bootStatus(), " ")
	return stage
}

// stageDetail returns what follows the stage: the cause of stageFailed, or the token of stageHeld.
func (m machine) stageDetail() string { return strings.TrimPrefix(m.bootStatus(), m.stage()+" ") }

const roleVoter = "voter"

// etcdMembers returns the members that the machine's etcd last knew, or nothing if it has reported none.
func (m machine) etcdMembers() (members []kinds.EtcdMember) {
	for entry := range strings.FieldsSeq(m.Reports["etcd"]) {
		name, role, _ := strings.Cut(entry, "=")
		members = append(members, kinds.EtcdMember{Name: name, Role: role})
	}
	return members
}

// metadataAgent puts each request in the instance's metadata, and reads the answer from its guest attributes.
type metadataAgent struct {
	cloud interface {
		SetRequest(ctx context.Context, id, text string) error
		Machine(ctx context.Context, id string) (gce.Machine, error)
	}
}

func (a metadataAgent) ask(
	ctx context.Context, monitor schemas.Monitor, limit time.Duration, id string, r request,
) (result string, err error) {
	requestID, name := uuid.NewString(), path.Base(id)
	if err := a.cloud.SetRequest(ctx, id, requestID+" "+string(r)); err != nil {
		return "", err
	}
	err = poll(ctx, monitor, limit, func() (string, error) {
		m, err := a.cloud.Machine(ctx, id)
		answer, answered := strings.CutPrefix(m.Reports["answer"], requestID+" ")
		switch {
		case err != nil || !answered:
			return fmt.Sprintf("waiting for %s to answer %q", name, r.verb()), err
		case answer != "ok" && !strings.HasPrefix(answer, "ok "):
			return "", refusal{name, r.verb(), strings.TrimPrefix(answer, "error ")}
		}
		result = strings.TrimSpace(answer[len("ok"):])
		return "", nil
	})
	// Withdraw the request even after an interrupt, so that a later boot does not carry it out.
	return result, errors.Join(err, a.withdraw(context.WithoutCancel(ctx), id))
}

func (a metadataAgent) withdraw(ctx context.Context, id string) error {
	return a.cloud.SetRequest(ctx, id, "")
}
