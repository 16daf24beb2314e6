package gce

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// computeKind describes a Compute Engine kind whose configuration is C and whose resource is A.
type computeKind[C schemas.Config, A object] struct {
	collection[A]
	// toAPI gives the body of an insert. The name and the owner's mark are added to it.
	toAPI func(at ref, want C) A
	// fromAPI converts a live object. known is its recorded or wanted form, which tells our parts from those of others.
	fromAPI func(at ref, live A, known C) C
	// changes bring an object to what is wanted, in order.
	changes []change[C, A]

	// The rest is optional.

	// complete makes further reads, for attributes that the resource itself does not show.
	complete func(ctx context.Context, v *view, at ref, live A, config *C) error
	// note describes edits that no attribute can show.
	note func(live A, known C) []string
	// check refuses a configuration before anything is sent.
	check func(want C) error
	// eventual are attributes that an update records as wanted, since another resource's step finishes them.
	eventual []string
	// afterInsert says that the changes are needed to finish a new object.
	afterInsert bool
	// beforeInsert, beforeDelete and afterDelete run around those calls. afterFailure runs when a change has failed.
	beforeInsert, beforeDelete, afterDelete, afterFailure func(ctx context.Context, e *edit[C, A]) error
}

// change is one way to update an object in place.
type change[C schemas.Config, A object] struct {
	// attrs are what it changes. It runs if one of them differs, or else if `when` says so.
	attrs []string
	when  func(e *edit[C, A]) bool
	apply func(ctx context.Context, e *edit[C, A]) error
}

// edit is a step on a Compute Engine object.
type edit[C schemas.Config, A object] struct {
	*step
	at           ref
	before, want C
	wanted       schemas.Attrs
	// found is the object as the step first read it. live is from the latest read, and have is its attributes.
	found, live A
	have        schemas.Attrs
}

// differs reports whether the live object is not as wanted in one of these attributes.
func (e *edit[C, A]) differs(attrs ...string) bool {
	return slices.ContainsFunc(attrs, func(name string) bool { return !schemas.Equal(e.have[name], e.wanted[name]) })
}

// planned reports whether the plan showed a change to the attribute.
func (e *edit[C, A]) planned(attr string) bool {
	return e.Before == nil || !schemas.Equal(e.Before[attr], e.After[attr])
}

func uidOf(live object) string { return strconv.FormatUint(live.GetId(), 10) }

func kindOf[C schemas.Config]() *schemas.Kind {
	var config C
	return kinds.Of(config)
}

func (k computeKind[C, A]) attrs(ctx context.Context, v *view, at ref, live A, known C) (schemas.Attrs, error) {
	config := k.fromAPI(at, live, known)
	if k.complete != nil {
		if err := k.complete(ctx, v, at, live, &config); err != nil {
			return nil, err
		}
	}
	attrs := attrsOf(config)
	attrs["uid"] = schemas.String(uidOf(live))
	return attrs, nil
}

func (k computeKind[C, A]) observe(
	ctx context.Context, v *view, q schemas.Query,
) (seen schemas.Observation, err error) {
	at, err := refTo(k.name, q.ID)
	if err != nil {
		return seen, err
	}
	live, exists, err := k.find(ctx, v, at)
	if !exists {
		return seen, err
	}
	known, err := decodeKnown[C](q.Attrs)
	if err != nil {
		return seen, err
	}
	seen = schemas.Observation{Exists: true, Ours: v.owner.owns(live.GetDescription(), uidOf(live), recorded(q))}
	seen.Mark = markOf(live.GetDescription())
	if k.note != nil {
		seen.Note = strings.Join(k.note(live, known), "; ")
	}
	seen.Attrs, err = k.attrs(ctx, v, at, live, known)
	return seen, err
}

func (k computeKind[C, A]) listMarks(
	ctx context.Context, p *Provider, project, region string,
) (map[string]schemas.Owner, error) {
	// Google filters, since a project may have thousands of machines. A description may have several lines.
	query := url.Values{"filter": {`description eq "[\s\S]*` + markPrefix + p.owner.Cluster + ` uid=.*"`}}
	var config C
	global := strings.Contains(config.ID(project), "/global/")
	if global {
		query.Set("fields", "nextPageToken,items(selfLink,description)")
	}
	all, err := p.listSummaries(ctx, ref{project: project, collection: k.name}, region, !global, query)
	marks := map[string]schemas.Owner{}
	for _, live := range all {
		marks[idOf(live.SelfLink)] = markOf(live.Description)
	}
	return marks, err
}

// recorded returns the attributes that state has, or nil.
func recorded(q schemas.Query) schemas.Attrs {
	if q.Recorded {
		return q.Attrs
	}
	return nil
}

// decodeKnown decodes the attributes that are not wholly unknown.
func decodeKnown[C schemas.Config](attrs schemas.Attrs) (C, error) {
	known := make(schemas.Attrs, len(attrs))
	for name, value := range attrs {
		if _, unknown := value.(schemas.Unknown); !unknown {
			known[name] = value
		}
	}
	return schemas.Decode[C](known)
}

func (k computeKind[C, A]) begin(s *step) (e *edit[C, A], err error) {
	e = &edit[C, A]{step: s}
	if e.at, err = refTo(k.name, s.ID); err != nil {
		return nil, err
	}
	if e.before, err = decodeKnown[C](s.Before); err != nil {
		return nil, err
	}
	if e.want, err = decodeKnown[C](s.After); err != nil {
		return nil, err
	}
	e.wanted = attrsOf(e.want)
	if k.check != nil && s.Action != schemas.Delete {
		if err := k.check(e.want); err != nil {
			return nil, fmt.Errorf("%s: %w", s.ID, err)
		}
	}
	return e, nil
}

// refresh reads the object. It fails with errNotOurs if the object is not ours.
func (k computeKind[C, A]) refresh(ctx context.Context, e *edit[C, A], errNotOurs func() error) error {
	live, err := k.get(ctx, e.Provider, e.at)
	if classify(err) == notFound && e.Action == schemas.Update {
		return e.errGone()
	}
	if err != nil {
		return err
	}
	if !e.owner.owns(live.GetDescription(), uidOf(live), e.Before) {
		return errNotOurs()
	}
	have, err := k.attrs(ctx, e.direct(), e.at, live, e.want)
	if err != nil {
		return err
	}
	for _, attribute := range kindOf[C]().Attributes {
		if attribute.Local {
			have.Copy(attribute.Name, e.wanted)
		}
	}
	if e.have == nil {
		e.found = live
	}
	e.live, e.have = live, have
	return nil
}

func (k computeKind[C, A]) create(ctx context.Context, s *step) (schemas.Attrs, error) {
	e, err := k.begin(s)
	if err != nil {
		return nil, err
	}
	if err := runHook(ctx, k.beforeInsert, e); err != nil {
		return nil, err
	}
	body := k.toAPI(e.at, e.want)
	setText(body, "name", e.at.name)
	setText(body, "description", s.owner.describe(body.GetDescription()))
	inserted := k.insert(ctx, s, e.at, body)
	if inserted != nil && classify(inserted) != alreadyExists {
		return nil, inserted
	}
	if err := k.refresh(ctx, e, s.errNameTaken); err != nil {
		if inserted != nil && classify(err) == notFound {
			return nil, inserted // the name is taken by another type, such as an instance group
		}
		return nil, err
	}
	if inserted == nil && !k.afterInsert {
		return e.have, nil
	}
	if fixed := e.fixedDifferences(); len(fixed) > 0 {
		return e.have, fmt.Errorf("%s exists from an earlier run with another %s, "+
			"which cannot change in place: plan again", s.ID, strings.Join(fixed, " and "))
	}
	err = k.converge(ctx, e)
	return e.have, err
}

// fixedDifferences names the attributes that differ in a way that needs a new object.
func (e *edit[C, A]) fixedDifferences() (names []string) {
	kind := kindOf[C]()
	for _, attribute := range kind.Attributes {
		if attribute.Replace && e.differs(attribute.Name) {
			names = append(names, attribute.Name)
		}
	}
	if kind.Forces != nil {
		for _, path := range kind.Forces(e.have, e.wanted) {
			names = append(names, path[0])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (k computeKind[C, A]) update(ctx context.Context, s *step) (schemas.Attrs, error) {
	e, err := k.begin(s)
	if err != nil {
		return nil, err
	}
	if err := k.refresh(ctx, e, s.errReplacedByOther); err != nil {
		return nil, err
	}
	if err := k.converge(ctx, e); err != nil {
		return nil, err
	}
	for _, name := range k.eventual {
		e.have.Copy(name, e.wanted)
	}
	return e.have, nil
}

// converge makes the changes that are needed. It reads the object again after each, for the next change's fingerprint
// and for the result.
func (k computeKind[C, A]) converge(ctx context.Context, e *edit[C, A]) error {
	for _, c := range k.changes {
		err := e.retryOnConflict(ctx, func() error {
			if !e.differs(c.attrs...) && (c.when == nil || !c.when(e)) {
				return nil
			}
			applied := c.apply(ctx, e)
			if applied != nil && classify(applied) != stale {
				return applied
			}
			if err := k.refresh(ctx, e, e.errReplacedByOther); err != nil {
				return err
			}
			return applied
		})
		if err != nil {
			return errors.Join(err, runHook(ctx, k.afterFailure, e))
		}
	}
	return nil
}

func (k computeKind[C, A]) delete(ctx context.Context, s *step) error {
	e, err := k.begin(s)
	if err != nil {
		return err
	}
	live, exists, err := k.find(ctx, s.direct(), e.at)
	if !exists {
		return err
	}
	if !s.owner.owns(live.GetDescription(), uidOf(live), s.Before) {
		s.warnReplacedByOther()
		return nil
	}
	e.live = live
	if err := runHook(ctx, k.beforeDelete, e); err != nil {
		return err
	}
	if err := k.collection.delete(ctx, s, e.at); err != nil && classify(err) != notFound {
		return err
	}
	return runHook(ctx, k.afterDelete, e)
}

func runHook[E any](ctx context.Context, hook func(context.Context, E) error, e E) error {
	if hook == nil {
		return nil
	}
	return hook(ctx, e)
}
