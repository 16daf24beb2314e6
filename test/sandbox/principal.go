package sandbox

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// OwnerVariable holds the endpoint for the project's owner, while EndpointVariable holds one with fewer rights.
const OwnerVariable = "SLIPWAY_SANDBOX_OWNER_ENDPOINT"

// As returns another endpoint of the sandbox, whose callers act as an IAM principal, such as user:ann@example.com. The
// principal has the roles in every project, and whatever else the policies give it.
func (s *Sandbox) As(principal string, roles ...string) (url string, err error) {
	ctx, err := cloud.AsPrincipal(context.Background(), principal, roles)
	if err != nil {
		return "", err
	}
	listener, err := listen("")
	if err != nil {
		return "", err
	}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, Handler: s.handler,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() { _ = server.Serve(listener) }() // it ends with the server's Close
	s.endpoints.Store(server, nil)
	return "http://" + listener.Addr().String(), nil
}

func (s *Sandbox) closeEndpoints() {
	for server := range s.endpoints.Range {
		_ = server.(*http.Server).Close() // nothing is lost with a listener
	}
}
