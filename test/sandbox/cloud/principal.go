package cloud

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

type callerKey struct{}

// AsPrincipal returns a context whose requests, if they bear no token, come from an IAM principal and not from the
// owner. The principal has the roles in every project, as if an organization had granted them, and whatever else the
// policies give it.
func AsPrincipal(ctx context.Context, name string, held []string) (context.Context, error) {
	if !memberPattern.MatchString(name) {
		return nil, fmt.Errorf("%q is not an IAM member: write it like user:ann@example.com", name)
	}
	for _, role := range held {
		if roles[role] == "" {
			return nil, fmt.Errorf("the sandbox does not know the role %q; it knows %s", role,
				strings.Join(slices.Sorted(maps.Keys(roles)), ", "))
		}
	}
	_, email, _ := strings.Cut(name, ":")
	caller := &principal{member: name, inherited: slices.Clone(held)}
	caller.Email, caller.Scopes = email, []string{scopePrefix + "cloud-platform"}
	return context.WithValue(ctx, callerKey{}, caller), nil
}

// principalOf returns nil for the owner.
func principalOf(req *http.Request) *principal {
	caller, _ := req.Context().Value(callerKey{}).(*principal)
	return caller
}
