package nodes

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// api calls single paths, which needs neither discovery nor the whole scheme of client-go.
type api struct {
	host   string
	client *http.Client
}

func (a *Access) api(ctx context.Context, cp kinds.ControlPlane) (api, error) {
	config, err := a.Config(ctx, cp)
	if err != nil {
		return api{}, err
	}
	client, err := rest.HTTPClientFor(config)
	return api{config.Host, client}, err
}

// get decodes the answer into a pointer, unless that is nil.
func (a api) get(ctx context.Context, path string, into any) error {
	return a.call(ctx, http.MethodGet, path, nil, into)
}

func (a api) call(ctx context.Context, method, path string, body []byte, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, a.host+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s answers %s", a.host+path, response.Status)
	}
	if into == nil {
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	return json.NewDecoder(response.Body).Decode(into)
}
