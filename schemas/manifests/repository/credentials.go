package repository

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
)

// LoginVariable returns the environment variable that holds USER:PASSWORD for a host. The name is spelt as Terraform's
// TF_TOKEN_ names are. A spec has no attribute for this, since a pull request could then send any secret anywhere.
func LoginVariable(host string) string {
	return "SLIPWAY_CHART_LOGIN_" + strings.NewReplacer(".", "_", "-", "__", ":", "___").Replace(strings.ToLower(host))
}

func (c Client) getenv(name string) string {
	for _, entry := range slices.Backward(c.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// credential never runs a credential helper, which is a program.
func (c Client) credential(ctx context.Context, host string) (auth.Credential, error) {
	if strings.Contains(host, "_") { // it could pass for another host
		return auth.EmptyCredential, nil
	}
	if user, password, given := strings.Cut(c.getenv(LoginVariable(host)), ":"); given {
		return auth.Credential{Username: user, Password: password}, nil
	}
	dir := cmp.Or(c.getenv("DOCKER_CONFIG"), filepath.Join(c.getenv("HOME"), ".docker"))
	if !filepath.IsAbs(dir) {
		return auth.EmptyCredential, nil
	}
	store, err := credentials.NewFileStore(filepath.Join(dir, "config.json"))
	if err != nil {
		return auth.EmptyCredential, err
	}
	return credentials.Credential(store)(ctx, host)
}
