package gce

import (
	"context"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	compute "cloud.google.com/go/compute/apiv1"
	pb "cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const pageSize = 500

// object is any Compute Engine resource.
type object interface {
	proto.Message
	GetId() uint64
	GetName() string
	GetDescription() string
}

// The shapes of the compute client's methods.
type (
	reader[R, T any] = func(context.Context, R, ...gax.CallOption) (T, error)
	lister[R, I any] = func(context.Context, R, ...gax.CallOption) I
	mutator[R any]   = func(context.Context, R, ...gax.CallOption) (*compute.Operation, error)
	pager[T any]     interface {
		Next() (T, error)
	}
)

// collection holds the four calls that every Compute Engine resource has.
type collection[A object] struct {
	name   string
	list   func(ctx context.Context, p *Provider, at ref, filter string) ([]A, error)
	get    func(ctx context.Context, p *Provider, at ref) (A, error)
	insert func(ctx context.Context, s *step, at ref, body A) error
	delete func(ctx context.Context, s *step, at ref) error
}

// bind makes a collection from the methods of a compute client. name is the collection's part of a URL.
func bind[A object, I pager[A], L, G, N, D proto.Message](
	name string, list lister[L, I], get reader[G, A], insert mutator[N], remove mutator[D],
) collection[A] {
	return collection[A]{
		name: name,
		list: func(ctx context.Context, p *Provider, at ref, filter string) ([]A, error) {
			request := newMessage[L]()
			if filter != "" {
				setText(request, "filter", filter)
			}
			return listAll(ctx, p, at.sibling(name, ""), "list", list, request)
		},
		get: func(ctx context.Context, p *Provider, at ref) (A, error) {
			return read(ctx, p, at, "get", get, newMessage[G]())
		},
		insert: func(ctx context.Context, s *step, at ref, body A) error {
			request := newMessage[N]()
			message, resource := request.ProtoReflect(), body.ProtoReflect()
			for i, fields := 0, message.Descriptor().Fields(); i < fields.Len(); i++ {
				if field := fields.Get(i); field.Message() == resource.Descriptor() {
					message.Set(field, protoreflect.ValueOfMessage(resource))
				}
			}
			return mutate(ctx, s, at, "insert", insert, request)
		},
		delete: func(ctx context.Context, s *step, at ref) error {
			return mutate(ctx, s, at, "delete", remove, newMessage[D]())
		},
	}
}

// find returns an object, if it exists.
func (c collection[A]) find(ctx context.Context, v *view, at ref) (live A, exists bool, err error) {
	list := at.scope() + "/" + c.name
	names, filtered := v.filters[list]
	if v.lists == nil || filtered && !slices.Contains(names, at.name) {
		live, err = c.get(ctx, v.Provider, at)
		if classify(err) == notFound {
			return live, false, nil
		}
		return live, err == nil, err
	}
	byName, err := readOnce(v, list, func() (map[string]A, error) {
		var filter string
		if filtered {
			filter = fmt.Sprintf(`name eq "(%s)"`, strings.Join(mapSlice(names, regexp.QuoteMeta), "|"))
		}
		items, err := c.list(ctx, v.Provider, at, filter)
		byName := make(map[string]A, len(items))
		for _, item := range items {
			byName[item.GetName()] = item
		}
		return byName, err
	})
	live, exists = byName[at.name]
	return live, exists, err
}

// listFilters returns, by list, the names of the instances and disks that are asked for, if there are few enough for a
// filter. Unfiltered, such a list may hold thousands of the pools' machines, each with its whole startup script.
func listFilters(queries []schemas.Query) map[string][]string {
	const maxNames = 32 // to keep the URL short
	names := map[string][]string{}
	for _, q := range queries {
		if list, name := path.Dir(q.ID), path.Base(q.ID); q.Type == kinds.InstanceKind.Type {
			bootDisks := path.Dir(list) + "/disks"
			names[list], names[bootDisks] = append(names[list], name), append(names[bootDisks], name)
		} else if q.Type == kinds.DiskKind.Type {
			names[list] = append(names[list], name)
		}
	}
	maps.DeleteFunc(names, func(_ string, names []string) bool { return len(names) > maxNames })
	return names
}

// direct returns a view that gets each object by itself, and caches nothing.
func (p *Provider) direct() *view { return &view{Provider: p} }

func read[R proto.Message, T any](
	ctx context.Context, p *Provider, at ref, verb string, method reader[R, T], request R,
) (T, error) {
	setTarget(request, at)
	return fetch(ctx, p, at.call(verb), func() (T, error) { return method(ctx, request, noRetry) })
}

type page[T any] struct {
	items []T
	next  string
	err   error
}

// listAll reads every page of a list, retrying each by itself. It returns all of the list or none.
func listAll[T any, I pager[T], R proto.Message](
	ctx context.Context, p *Provider, at ref, verb string, method lister[R, I], request R,
) ([]T, error) {
	setTarget(request, at)
	var all []T
	err := p.eachPage(ctx, at.call(verb), func(token string) (int, string, error) {
		// The iterator ignores its context, so a cancelled caller leaves the request to time out alone.
		answer := make(chan page[T], 1)
		go func() { answer <- readPage[T](method(ctx, request, noRetry), token) }()
		select {
		case got := <-answer:
			all = append(all, got.items...)
			return len(got.items), got.next, got.err
		case <-ctx.Done():
			return 0, "", ctx.Err()
		}
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// readPage reads one page through two fields that every iterator has. The iterator's methods would follow empty pages
// for ever, and hide a page's warning.
func readPage[T any](it pager[T], token string) (got page[T]) {
	fields := reflect.ValueOf(it).Elem()
	fetchPage := fields.FieldByName("InternalFetch").Interface().(func(int, string) ([]T, string, error))
	got.items, got.next, got.err = fetchPage(pageSize, token)
	if list, ok := fields.FieldByName("Response").Interface().(interface{ GetWarning() *pb.Warning }); ok {
		if err := checkComplete(list.GetWarning()); err != nil {
			return page[T]{err: err}
		}
	}
	return got
}

// checkComplete fails if a warning says that the list lacks some objects.
func checkComplete(warning *pb.Warning) error {
	if warning.GetCode() == "UNREACHABLE" || warning.GetCode() == "PARTIAL_SUCCESS" {
		return fmt.Errorf("%w: %s (%s)", errIncomplete, warning.GetMessage(), warning.GetCode())
	}
	return nil
}
