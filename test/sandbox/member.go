package sandbox

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// OwnerVariable holds the owner's endpoint while EndpointVariable holds a member's.
const OwnerVariable = "SLIPWAY_SANDBOX_OWNER_ENDPOINT"

// As returns another endpoint of the sandbox, whose callers act as an IAM member, such as user:ann@example.com. The
// member holds the roles in every project, and whatever else the policies give it.
func (s *Sandbox) As(member string, roles ...string) (url string, err error) {
	ctx, err := cloud.AsMember(context.Background(), member, roles)
	if err != nil {
		return "", err
	}
	listener, err := listen("")
	if err != nil {
		return "", err
	}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, Handler: s.handler, BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() { _ = server.Serve(listener) }() // it ends with the server's Close
	s.doors.Store(server, nil)
	return "http://" + listener.Addr().String(), nil
}

func (s *Sandbox) closeDoors() {
	for server := range s.doors.Range {
		_ = server.(*http.Server).Close() // nothing is lost with a listener
	}
}
