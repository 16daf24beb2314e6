// Package repository fetches packaged charts from HTTP repositories and OCI registries, and pins them in a lock file.
package repository

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"go.yaml.in/yaml/v3"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// Source names one version of a chart.
type Source struct{ Repository, Name, Version string }

func (s Source) String() string { return s.Name + " " + s.Version + " of " + s.Repository }

// Client fetches charts.
type Client struct {
	HTTP *http.Client
	// Environ gives the credentials, and where Docker keeps its own.
	Environ []string
}

// Fetch returns a packaged chart.
func (c Client) Fetch(ctx context.Context, s Source) ([]byte, error) {
	if reference, isOCI := strings.CutPrefix(s.Repository, "oci://"); isOCI {
		return c.fromRegistry(ctx, reference+"/"+s.Name, strings.ReplaceAll(s.Version, "+", "_"))
	}
	index, err := url.Parse(s.Repository + "/index.yaml")
	if err != nil {
		return nil, err
	}
	text, err := c.get(ctx, index)
	if err != nil {
		return nil, err
	}
	address, err := findInIndex(text, s)
	if err != nil {
		return nil, err
	}
	if reference, isOCI := strings.CutPrefix(address, "oci://"); isOCI {
		at := strings.LastIndexByte(reference, ':')
		return c.fromRegistry(ctx, reference[:max(at, 0)], reference[at+1:])
	}
	archive, err := index.Parse(address)
	if err != nil {
		return nil, err
	}
	return c.get(ctx, archive)
}

func findInIndex(text []byte, s Source) (address string, err error) {
	var index struct{ Entries map[string]yaml.Node }
	var releases []struct {
		Version string
		URLs    []string
	}
	if yaml.Unmarshal(text, &index) != nil || index.Entries == nil {
		return "", errors.New("its index.yaml is not the index of a chart repository")
	}
	entry := index.Entries[s.Name]
	if entry.Decode(&releases) != nil || len(releases) == 0 {
		return "", fmt.Errorf("the repository has no chart %s", s.Name)
	}
	for _, release := range releases {
		if strings.TrimPrefix(release.Version, "v") == strings.TrimPrefix(s.Version, "v") && len(release.URLs) > 0 {
			return release.URLs[0], nil
		}
	}
	return "", fmt.Errorf("the repository has no version %s of %s; its newest is %s", s.Version, s.Name,
		releases[0].Version)
}

func (c Client) get(ctx context.Context, address *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	// A pull request could otherwise have a host's password sent to it in the clear.
	if address.Scheme == "https" || isLoopback(address.Host) {
		if login, _ := c.credential(ctx, address.Host); login.Password != "" {
			request.SetBasicAuth(login.Username, login.Password)
		}
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", address.Redacted(), response.Status)
	}
	data, err := source.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s %w", address.Redacted(), err)
	}
	return data, nil
}

const chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

func (c Client) fromRegistry(ctx context.Context, reference, tag string) ([]byte, error) {
	repository, err := remote.NewRepository(reference)
	if err != nil {
		return nil, err
	}
	repository.PlainHTTP = isLoopback(repository.Reference.Registry) // as Docker has it
	repository.Client = &auth.Client{Client: c.HTTP, Credential: c.credential, Cache: auth.NewCache()}
	_, body, err := repository.FetchReference(ctx, tag)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	var manifest ocispec.Manifest
	if data, err := source.ReadAll(body); err != nil || json.Unmarshal(data, &manifest) != nil {
		return nil, errors.New("the registry's manifest cannot be read")
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType != chartLayer {
			continue
		}
		blob, err := repository.Fetch(ctx, layer)
		if err != nil {
			return nil, err
		}
		defer func() { _ = blob.Close() }()
		data, err := source.ReadAll(blob)
		if err != nil {
			return nil, fmt.Errorf("the chart %w", err)
		}
		return data, nil
	}
	return nil, fmt.Errorf("%s:%s is not a chart", reference, tag)
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}
