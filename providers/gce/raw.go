package gce

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/api/googleapi"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// patchJSON sends a patch that holds an empty list, which the compute client would leave out.
func (s *step) patchJSON(ctx context.Context, at ref, body []byte) error {
	return s.operate(ctx, at, "patch", func(requestID string) (*pb.Operation, error) {
		operation := new(pb.Operation)
		query := url.Values{"requestId": {requestID}}
		return operation, s.send(ctx, http.MethodPatch, at.String(), query, body, operation)
	})
}

// listInstances returns the IDs of an unmanaged group's instances. It avoids the compute client's method, which
// sends its whole request as the body, and not the body that the API declares.
func (p *Provider) listInstances(ctx context.Context, at ref) (ids []string, err error) {
	err = p.eachPage(ctx, at.call("listInstances"), func(token string) (int, string, error) {
		page := new(pb.InstanceGroupsListInstances)
		body := []byte(`{"instanceState":"ALL"}`)
		if err := p.send(ctx, http.MethodPost, at.String()+"/listInstances", pageQuery(token), body, page); err != nil {
			return 0, "", err
		}
		for _, instance := range page.GetItems() {
			ids = append(ids, idOf(instance.GetInstance()))
		}
		return len(page.GetItems()), page.GetNextPageToken(), nil
	})
	return ids, err
}

func pageQuery(token string) url.Values {
	if token == "" {
		return nil
	}
	return url.Values{"pageToken": {token}}
}

// send makes one Compute Engine request without the compute client.
func (p *Provider) send(
	ctx context.Context, method, path string, query url.Values, body []byte, answer proto.Message,
) error {
	data, err := p.sendRaw(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, answer)
}

func (p *Provider) sendRaw(ctx context.Context, method, path string, query url.Values, body []byte) ([]byte, error) {
	target := url.URL{Path: "/compute/v1/" + path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, p.computeURL+target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := p.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := googleapi.CheckResponse(response); err != nil {
		return nil, err
	}
	return io.ReadAll(response.Body)
}

func (p *Provider) getJSON(ctx context.Context, c call, path string, query url.Values, into any) error {
	return p.retry(ctx, c, func() error {
		data, err := p.sendRaw(ctx, http.MethodGet, path, query, nil)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, into)
	})
}

func (p *Provider) getMessage(ctx context.Context, c call, query url.Values, answer proto.Message) error {
	return p.retry(ctx, c, func() error { return p.send(ctx, http.MethodGet, c.target, query, nil, answer) })
}
