package manifests

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/manifests/internal/guard"
	"github.com/slipway-dev/slipway/schemas/manifests/internal/helm"
	"github.com/slipway-dev/slipway/schemas/manifests/repository"
)

// ErrRunaway is in the error of a chart or a kustomization that went past its limits, and may still be running.
var ErrRunaway = guard.ErrRunaway

// Package is a chart's files.
type Package struct {
	*helm.Chart
	// Digest is the SHA-256 of the archive, for a chart that was downloaded.
	Digest string
}

// LocalChart reads the chart that an attribute names. It returns nil after an error.
func LocalChart(b *lang.Block, name string) *Package {
	chart, err := helm.FromPath(b.Module.Files, b.Text(name))
	if err == nil {
		return &Package{Chart: chart}
	}
	fix := "name a chart's folder or archive inside the repository" + relativeTo(b)
	if errors.Is(err, helm.ErrMissingDependency) {
		fix = "run `helm dependency build` there and commit the result, or use the published chart"
	}
	b.Errorf(b.At(name), "the chart cannot be read: %v", err).Fix("%s", fix)
	return nil
}

// relativeTo ends the advice on a path.
func relativeTo(b *lang.Block) string {
	if b.Node.Scope.Path != "" {
		return `, as in "${path.module}/NAME"`
	}
	return ", relative to the spec's folder"
}

// RemoteChart downloads a chart, unless the cache has the digest, which is empty if the chart is not locked. It
// returns nil after an error, and offline for a chart that is not in the cache.
func (d Downloader) RemoteChart(ctx context.Context, b *lang.Block, from repository.Source, digest string) *Package {
	data, err := d.cached(digest, func() ([]byte, error) {
		return repository.Client{HTTP: d.HTTP, Environ: d.Environ}.Fetch(ctx, from)
	})
	var chart *helm.Chart
	if err == nil {
		chart, err = helm.FromArchive(data)
	}
	if err == nil && strings.TrimPrefix(chart.Version, "v") != strings.TrimPrefix(from.Version, "v") {
		err = fmt.Errorf("the repository gave the version %s", chart.Version)
	}
	switch address, _ := url.Parse(from.Repository); { // the attribute's rule has parsed it
	case err == nil:
		return &Package{chart, sum(data)}
	case errors.Is(err, errOffline):
	case errors.Is(err, errDigest):
		b.Errorf(b.At("version"), "%s has changed since it was locked: it %v", from, err).
			Fix("find out why; if the new content is what you want, run `slipway lock --upgrade`")
	default:
		b.Errorf(b.At("repository"), "%s cannot be fetched: %v", from, err).
			Fix("check repository, name and version; if it needs a login, set %s=USER:PASSWORD",
				repository.LoginVariable(address.Host))
	}
	return nil
}
