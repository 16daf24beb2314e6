package gce

import (
	"context"
	"encoding/binary"
	"errors"
	"net/http"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
)

// requestIDs gives a step's id to its first mutation. The later ones differ from it only in the last four digits, so
// that one filter finds the operations of a whole step.
type requestIDs struct {
	first uuid.UUID
	used  uint16
}

func newRequestIDs(first string) requestIDs {
	id, err := uuid.Parse(first)
	if err != nil {
		id = uuid.New() // a change outside a plan has no journal
	}
	return requestIDs{first: id}
}

func (r *requestIDs) next() string {
	id := r.first
	binary.BigEndian.PutUint16(id[14:], binary.BigEndian.Uint16(id[14:])+r.used)
	r.used++
	return id.String()
}

func (r *requestIDs) filter() string {
	id := r.first.String()
	return "clientOperationId eq " + id[:len(id)-4] + ".*"
}

// mutate sends a request of the compute client, and waits for its operation.
func mutate[R proto.Message](ctx context.Context, s *step, at ref, verb string, method mutator[R], request R) error {
	setTarget(request, at)
	return s.operate(ctx, at, verb, func(requestID string) (*pb.Operation, error) {
		// A method that takes no request id is safe to repeat.
		if request.ProtoReflect().Descriptor().Fields().ByName("request_id") != nil {
			setText(request, "request_id", requestID)
		}
		operation, err := method(ctx, request, noRetry)
		if err != nil {
			return nil, err
		}
		return operation.Proto(), nil
	})
}

// operate starts an operation and waits for it. After a lost reply it sends the same request id, so that Google acts
// only once. After a failed operation it sends a new id, since the old one would return the same failure.
func (s *step) operate(
	ctx context.Context, at ref, verb string, start func(requestID string) (*pb.Operation, error),
) error {
	id := s.ids.next()
	return s.retry(ctx, at.call(verb), func() error {
		operation, err := start(id)
		if err != nil {
			return err
		}
		operation, err = s.await(ctx, at, operation)
		switch {
		case classify(err) == notFound:
			// Sending it again shows how it ended: a repeated insert finds its object, and a delete finds none.
			err = retryable{errors.New("its operation can no longer be read")}
		case err != nil:
			return err
		case len(operation.GetError().GetErrors()) > 0 || operation.GetHttpErrorStatusCode() >= http.StatusBadRequest:
			err = refusalOf(int(operation.GetHttpErrorStatusCode()), operation.GetError().GetErrors())
		default:
			return nil
		}
		id = s.ids.next()
		return err
	})
}

// await returns an operation once it has ended, with or without an error.
func (p *Provider) await(ctx context.Context, near ref, operation *pb.Operation) (*pb.Operation, error) {
	if operation.GetStatus() == pb.Operation_DONE {
		return operation, nil
	}
	at, calls := near.sibling("operations", operation.GetName()), p.operationsOf(near)
	err := poll(ctx, near.String(), func(ctx context.Context) (_ bool, err error) {
		// Wait answers as soon as the operation ends, but may run into the request's timeout. So after any failure,
		// get the operation instead.
		if operation, err = calls.wait(ctx, at); err != nil {
			operation, err = calls.get(ctx, at)
		}
		return operation.GetStatus() == pb.Operation_DONE, err
	})
	return operation, err
}

// awaitRequest waits for the operations that an earlier run's step left running. The object shows how they ended.
func (p *Provider) awaitRequest(ctx context.Context, id, requestID string) error {
	at, isCompute := parseRef(id)
	if !isCompute {
		return nil
	}
	ids := newRequestIDs(requestID)
	operations, err := p.operationsOf(at).list(ctx, at.sibling("operations", ""), ids.filter())
	if err != nil {
		return err
	}
	for _, operation := range operations {
		if _, err := p.await(ctx, at, operation); err != nil && classify(err) != notFound {
			return err
		}
	}
	return nil
}

// operationCalls are the calls on operations of one scope. Zonal, regional and global ones each have their own client.
type operationCalls struct {
	wait, get func(ctx context.Context, at ref) (*pb.Operation, error)
	list      func(ctx context.Context, at ref, filter string) ([]*pb.Operation, error)
}

func (p *Provider) operationsOf(at ref) operationCalls {
	switch {
	case at.zone != "":
		return bindOperations(p, p.zoneOperations.Wait, p.zoneOperations.Get, p.zoneOperations.List)
	case at.region != "":
		return bindOperations(p, p.regionOperations.Wait, p.regionOperations.Get, p.regionOperations.List)
	}
	return bindOperations(p, p.globalOperations.Wait, p.globalOperations.Get, p.globalOperations.List)
}

func bindOperations[W, G, L proto.Message, I pager[*pb.Operation]](
	p *Provider, wait reader[W, *pb.Operation], get reader[G, *pb.Operation], list lister[L, I],
) operationCalls {
	return operationCalls{
		wait: func(ctx context.Context, at ref) (*pb.Operation, error) {
			return wait(ctx, setTarget(newMessage[W](), at), noRetry)
		},
		get: func(ctx context.Context, at ref) (*pb.Operation, error) {
			return read(ctx, p, at, "get", get, newMessage[G]())
		},
		list: func(ctx context.Context, at ref, filter string) ([]*pb.Operation, error) {
			request := newMessage[L]()
			setText(request, "filter", filter)
			return listAll(ctx, p, at, "list", list, request)
		},
	}
}
