package saved

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	isNow   = "is now %s, but was %s when the plan was saved"
	becomes = "would become %s, but the saved plan has %s"
)

// Remark is something to say about one resource or output.
type Remark struct{ Subject, Text string }

func (r Remark) String() string { return r.Subject + ": " + r.Text }

// Verdict is how a new plan stands to a saved one.
type Verdict struct {
	// Differences break the promise.
	Differences []Remark
	// Sensitive says where the new plan writes values that the promise does not cover.
	Sensitive []Remark
}

// Check compares a new plan with the saved one. Resuming says that an apply of this file was begun and not finished,
// which explains objects that are half changed.
func (f *File) Check(plan *planner.Plan, resuming bool) (v Verdict) {
	skipped := map[schemas.Address]bool{}
	for _, note := range f.Plan.Notes {
		skipped[note.Address] = skipped[note.Address] || note.Topic == schemas.Skipped
	}
	staying, ending := map[schemas.Address]*planner.Change{}, map[schemas.Object]*planner.Change{}
	for _, c := range f.Plan.Changes {
		if !goes(c) {
			staying[c.Address] = c
		}
		if goes(c) || c.Action == schemas.Replace {
			ending[oldObject(c)] = c
		}
	}
	for _, now := range plan.Changes {
		promised := staying[now.Address]
		if old := ending[oldObject(now)]; goes(now) && old != nil || promised == nil {
			promised = old
		}
		if !goes(now) || promised != nil && promised.BeforeID == now.BeforeID {
			delete(staying, now.Address)
		}
		for _, text := range (pair{promised, now, resuming, skipped[now.Address]}).differences() {
			v.Differences = append(v.Differences, Remark{now.Address.String(), text})
		}
		if paths := secretPaths(nil, schemas.Map(now.After)); paths != nil && now.Action != schemas.NoOp {
			v.Sensitive = append(v.Sensitive, Remark{now.Address.String(), strings.Join(paths, ", ")})
		}
	}
	for _, c := range f.Plan.Changes {
		if staying[c.Address] == c && (c.Action != schemas.NoOp || c.Imported) {
			v.Differences = append(v.Differences, Remark{c.Address.String(), "the saved plan would " + verb(c) + ", but the spec no longer has it"})
		}
	}
	v.Differences = append(v.Differences, outputDifferences(f.Plan.Outputs, plan.Outputs)...)
	for subject, source := range sources(plan) {
		told := func(r Remark) bool { return r.Subject == subject }
		if digest, ok := f.Late[subject]; ok && digest != schemas.Digest(source.written) && !slices.ContainsFunc(v.Differences, told) {
			v.Differences = append(v.Differences, Remark{subject, "the spec has another expression for a value that is known only after apply"})
		}
	}
	return v
}

// source is a value as the spec has it, and as far as a plan knows it.
type source struct{ written, planned schemas.Value }

func sources(plan *planner.Plan) iter.Seq2[string, source] {
	return func(yield func(string, source) bool) {
		for _, c := range plan.Changes {
			if c.Resource != nil && !yield(c.Address.String(), source{c.Resource.Attrs, c.After}) {
				return
			}
		}
		for _, output := range plan.Outputs {
			if !yield("output."+output.Name, source{output.Source, output.After}) {
				return
			}
		}
	}
}

// LateDigests returns a header's Late.
func LateDigests(plan *planner.Plan) map[string]string {
	digests := map[string]string{}
	for subject, source := range sources(plan) {
		if schemas.HasUnknown(source.planned) {
			if digest := schemas.Digest(source.written); digest != "" {
				digests[subject] = digest
			}
		}
	}
	return digests
}

// Pending says what a plan would do.
func Pending(plan *planner.Plan) (remarks []Remark) {
	for _, c := range plan.Changes {
		if verb(c) != verb(nil) {
			remarks = append(remarks, Remark{c.Address.String(), "a new plan would " + verb(c)})
		}
	}
	return remarks
}

func oldObject(c *planner.Change) schemas.Object {
	return schemas.Object{Type: c.Address.Type, ID: c.BeforeID}
}

func verb(c *planner.Change) string {
	switch {
	case c == nil:
	case c.Imported:
		return "import it"
	case c.Action != schemas.NoOp:
		return string(c.Action) + " it"
	case c.Moved():
		return "move it"
	case c.Reprotected:
		return "change its prevent_destroy"
	}
	return "leave it alone"
}

// pair is what the saved plan and the new one say of one object. The saved plan may say nothing.
type pair struct {
	promised, now *planner.Change
	resuming      bool
	// unseen says that whoever planned was not allowed to read the object.
	unseen bool
}

func (p pair) differences() (found []string) {
	promised, now := p.promised, p.now
	steps := fmt.Sprintf("the saved plan would %s, but a new plan would %s", verb(promised), verb(now))
	if verb(promised) == verb(nil) && verb(now) == verb(nil) {
		return nil
	} else if promised == nil {
		return []string{steps}
	}
	if now.Action != schemas.NoOp && now.Action != schemas.Create && !p.unseen {
		found = p.describe(isNow, p.beforeMismatches())
	}
	if !goes(now) && !goes(promised) {
		found = append(found, p.describe(becomes, p.afterMismatches())...)
	}
	// A plan of an earlier release named its losses, but did not list them.
	unlisted := promised.Loses != "" && promised.Cascade.Casualties == nil
	if more := now.Cascade.Beyond(promised.Cascade); len(more) > 0 && now.Loses != "" && !p.unseen && !unlisted {
		found = append(found, "would now also delete "+schemas.Some(more))
	}
	// A value is no part of the promise, but whether it is written is.
	if found == nil && promised.Action == schemas.NoOp && now.Action != schemas.NoOp && schemas.HasSecret(now.After) {
		if found = []string{"it has changed, or the spec has another sensitive value for it"}; p.unseen {
			found = []string{"whoever planned could not see that it differs: plan with an identity that may read it, or with --replace"}
		}
	}
	if !p.stepsAgree() || found != nil && verb(promised) != verb(now) {
		found = slices.Insert(found, 0, steps+because(now))
	}
	return found
}

func because(c *planner.Change) string {
	if c.Reason == "" {
		return ""
	}
	return ", because " + c.Reason
}

// stepsAgree reports whether the new steps are the saved ones, or what is left of them.
func (p pair) stepsAgree() bool {
	promised, now := p.promised, p.now
	switch {
	case now.Imported && !promised.Imported, now.Reprotected && !promised.Reprotected, now.Moved() && now.MovedFrom != promised.MovedFrom:
		return false
	case now.Action == promised.Action:
		return true
	case goes(now):
		return now.Action == schemas.Delete && now.Retired && promised.CreateFirst && now.BeforeID == promised.BeforeID
	case goes(promised):
		return false
	case now.Action == schemas.NoOp, p.unseen && now.Kind == kinds.ObjectKind:
		return true
	case now.Action == schemas.Update:
		// If its values agree too, it is there for something outside the promise.
		return promised.Action == schemas.NoOp || p.resuming
	}
	// Half a replacement. An update cannot need one, and what was to stay is not made anew unseen.
	return now.Action == schemas.Create && promised.Action == schemas.Replace && p.resuming
}

func (p pair) beforeMismatches() (found []mismatch) {
	promised, now := p.promised, p.now
	if promised.Action == schemas.Create && !p.resuming {
		return nil // the steps differ, which says it all
	}
	for _, name := range keysOf(promised.Before, now.Before) {
		// What Slipway notes about an object, beyond which one it is, is no change to it.
		noted := now.Kind == kinds.ObjectKind && now.Kind.Attribute(name).Computed && name != "uid"
		if noted || name == "size" && promised.Before["autoscaled"] == schemas.Bool(true) {
			continue
		}
		wrong := mismatches([]string{name}, promised.Before[name], now.Before[name], now.Kind.Attribute(name).Set)
		if wrong != nil && (!p.resuming || !p.halfDone(name)) {
			found = append(found, wrong...)
		}
	}
	return found
}

// halfDone reports whether the saved steps, stopped part of the way, explain the present value of an attribute.
func (p pair) halfDone(name string) bool {
	promised, now := p.promised, p.now
	attribute, value := now.Kind.Attribute(name), now.Before[name]
	switch {
	case attribute.Computed:
		// It must still be the same object that is deleted or replaced.
		return now.Action == schemas.Update || name != "uid" && name != "version"
	case name == "size" && now.Kind == kinds.ManagedGroupKind:
		return true // its pool's step adds and deletes its machines
	case name == "stopped", name == "size" && (goes(now) || promised.After["autoscaled"] == schemas.Bool(true)):
		return now.Unfinished
	case !goes(promised) && mismatches(nil, promised.After[name], value, attribute.Set) == nil:
		return true
	case !now.Unfinished && name != "instances" && name != "members":
		// Those two lose a machine while another step replaces it.
		return false
	}
	return between(promised.Before[name], promised.After[name], value)
}

// between reports whether a value has nothing in it but parts of two others.
func between(before, after, value schemas.Value) bool {
	switch value := value.(type) {
	case nil:
		return true
	case schemas.Map:
		olds, _ := before.(schemas.Map)
		news, _ := after.(schemas.Map)
		return !slices.ContainsFunc(keysOf(value, nil), func(key string) bool { return !between(olds[key], news[key], value[key]) })
	case schemas.List:
		olds, _ := before.(schemas.List)
		news, _ := after.(schemas.List)
		return within(value, slices.Concat(olds, news), func(other, item schemas.Value) bool { return between(other, nil, item) })
	}
	return mismatches(nil, before, value, false) == nil || mismatches(nil, after, value, false) == nil
}

func (p pair) afterMismatches() (found []mismatch) {
	promised, now := p.promised, p.now
	// A computed value is promised only where the plan foresaw it, as it does an image.
	making := now.Action == promised.Action && (now.Action == schemas.Create || now.Action == schemas.Replace)
	for _, name := range keysOf(promised.After, now.After) {
		attribute := now.Kind.Attribute(name)
		unforeseen := now.Kind == kinds.ObjectKind && (promised.After[name] == nil || now.After[name] == nil)
		if attribute.Computed && (!making || unforeseen) || name == "size" && promised.After["autoscaled"] == schemas.Bool(true) {
			continue
		}
		wrong := mismatches([]string{name}, promised.After[name], now.After[name], attribute.Set)
		if wrong == nil && !attribute.Computed && now.Resource != nil && spelledOut(promised.After[name], now.Resource.Attrs[name]) {
			wrong = []mismatch{{[]string{name}, promised.After[name], now.After[name]}}
		}
		found = append(found, wrong...)
	}
	return found
}

// describe shows values only if the object has no secret, since one side may hold in the clear what the other hides.
func (p pair) describe(sentence string, found []mismatch) (texts []string) {
	secret := schemas.AnyLeaf(schemas.List{p.promised.Before, p.promised.After, p.now.Before, p.now.After}, report.Masked)
	for _, m := range found {
		texts = append(texts, report.Path(m.path)+" "+m.describe(sentence, secret))
	}
	return texts
}

func (m mismatch) describe(sentence string, secret bool) string {
	if secret {
		return "differs from the saved plan"
	}
	now, promised := report.Contrast(m.now, m.promised)
	return fmt.Sprintf(sentence, now, promised)
}

func secretPaths(path []string, v schemas.Value) (paths []string) {
	if object, ok := v.(schemas.Map); ok {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			paths = append(paths, secretPaths(append(slices.Clip(path), key), object[key])...)
		}
	} else if schemas.HasSecret(v) {
		paths = []string{report.Path(path)}
	}
	return paths
}

func outputDifferences(saved, outputs []planner.OutputChange) (found []Remark) {
	promises := map[string]planner.OutputChange{}
	for _, output := range saved {
		promises[output.Name] = output
	}
	for _, now := range outputs {
		promised, known := promises[now.Name]
		delete(promises, now.Name)
		if now.Action == schemas.NoOp && (!known || promised.Action == schemas.NoOp) {
			continue
		}
		if !known || mismatches(nil, promised.After, now.After, false) != nil {
			secret := schemas.AnyLeaf(schemas.List{promised.After, now.After}, report.Masked)
			found = append(found, Remark{"output." + now.Name, mismatch{nil, promised.After, now.After}.describe(becomes, secret)})
		}
	}
	for _, output := range saved {
		if _, left := promises[output.Name]; left && output.Action == schemas.Create {
			found = append(found, Remark{"output." + output.Name, "the saved plan would create it, but the spec no longer has it"})
		}
	}
	return found
}
