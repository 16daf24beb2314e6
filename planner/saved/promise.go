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

// Verdict is the result of comparing a new plan with a saved one.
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
	kept, removed := map[schemas.Address]*planner.Change{}, map[schemas.Object]*planner.Change{}
	for _, c := range f.Plan.Changes {
		if !removes(c) {
			kept[c.Address] = c
		}
		if removes(c) || c.Action == schemas.Replace {
			removed[oldObject(c)] = c
		}
	}
	for _, now := range plan.Changes {
		promised := kept[now.Address]
		if old := removed[oldObject(now)]; removes(now) && old != nil || promised == nil {
			promised = old
		}
		if !removes(now) || promised != nil && promised.BeforeID == now.BeforeID {
			delete(kept, now.Address)
		}
		for _, text := range (pair{promised, now, resuming, skipped[now.Address]}).differences() {
			v.Differences = append(v.Differences, Remark{now.Address.String(), text})
		}
		if paths := secretPaths(nil, now.After); paths != nil && now.Action != schemas.NoOp {
			v.Sensitive = append(v.Sensitive, Remark{now.Address.String(), strings.Join(paths, ", ")})
		}
	}
	for _, c := range f.Plan.Changes {
		if kept[c.Address] == c && (c.Action != schemas.NoOp || c.Imported) {
			text := "the saved plan would " + verb(c) + ", but the spec no longer has it"
			v.Differences = append(v.Differences, Remark{c.Address.String(), text})
		}
	}
	v.Differences = append(v.Differences, outputDifferences(f.Plan.Outputs, plan.Outputs)...)
	for subject, source := range sources(plan) {
		reported := func(r Remark) bool { return r.Subject == subject }
		digest, ok := f.Late[subject]
		if ok && digest != schemas.Digest(source.written) && !slices.ContainsFunc(v.Differences, reported) {
			const text = "the spec has another expression for a value that is known only after apply"
			v.Differences = append(v.Differences, Remark{subject, text})
		}
	}
	return v
}

// source is a value as the spec writes it, and as the plan knows it.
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

// LateDigests returns the value for Header.Late.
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

// Pending returns a remark for each resource that a plan would change.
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

// pair holds the saved change and the new change of one object. The saved one may be nil.
type pair struct {
	promised, now *planner.Change
	resuming      bool
	// unreadable says that the identity that made the saved plan may not read the object.
	unreadable bool
}

func (p pair) differences() (found []string) {
	promised, now := p.promised, p.now
	steps := fmt.Sprintf("the saved plan would %s, but a new plan would %s", verb(promised), verb(now))
	if verb(promised) == verb(nil) && verb(now) == verb(nil) {
		return nil
	} else if promised == nil {
		return []string{steps}
	}
	if now.Action != schemas.NoOp && now.Action != schemas.Create && !p.unreadable {
		found = p.describe(isNow, p.beforeMismatches())
	}
	if !removes(now) && !removes(promised) {
		found = append(found, p.describe(becomes, p.afterMismatches())...)
	}
	// A plan of an earlier release named its losses, but did not list them.
	unlisted := promised.Loses != "" && promised.Cascade.Casualties == nil
	more := now.Cascade.Beyond(promised.Cascade)
	if len(more) > 0 && now.Loses != "" && !p.unreadable && !unlisted {
		found = append(found, "would now also delete "+schemas.Some(more))
	}
	// A sensitive value is not promised, but whether the object is written is.
	if found == nil && promised.Action == schemas.NoOp && now.Action != schemas.NoOp && schemas.HasSecret(now.After) {
		found = []string{"it has changed, or the spec has another sensitive value for it"}
		if p.unreadable {
			found = []string{"whoever planned could not see that it differs: " +
				"plan with an identity that may read it, or with --replace"}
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
	case now.Imported && !promised.Imported, now.Reprotected && !promised.Reprotected,
		now.Moved() && now.MovedFrom != promised.MovedFrom:
		return false
	case now.Action == promised.Action:
		return true
	case removes(now):
		return now.Action == schemas.Delete && now.Retired && promised.CreateFirst && now.BeforeID == promised.BeforeID
	case removes(promised):
		return false
	case now.Action == schemas.NoOp, p.unreadable && now.Kind == kinds.ObjectKind:
		return true
	case now.Action == schemas.Update:
		// If the values match too, the update is for something that is not promised, such as a sensitive value.
		return promised.Action == schemas.NoOp || p.resuming
	}
	// Allow only the second half of an interrupted replacement. Any other create or replacement was not reviewed.
	return now.Action == schemas.Create && promised.Action == schemas.Replace && p.resuming
}

func (p pair) beforeMismatches() (found []mismatch) {
	promised, now := p.promised, p.now
	if promised.Action == schemas.Create && !p.resuming {
		return nil // the differing steps are reported already
	}
	for _, name := range keysOf(promised.Before, now.Before) {
		// A Kubernetes object's computed attributes are Slipway's own notes. Only a new uid is a change.
		noted := now.Kind == kinds.ObjectKind && now.Kind.Attribute(name).Computed && name != "uid"
		if noted || name == "size" && promised.Before.Bool("autoscaled") {
			continue
		}
		wrong := mismatches([]string{name}, promised.Before[name], now.Before[name], now.Kind.Attribute(name).Set)
		if wrong != nil && (!p.resuming || !p.explainedByPartialApply(name)) {
			found = append(found, wrong...)
		}
	}
	return found
}

// explainedByPartialApply reports whether the saved steps, stopped part of the way, explain the present value of an
// attribute.
func (p pair) explainedByPartialApply(name string) bool {
	promised, now := p.promised, p.now
	attribute, value := now.Kind.Attribute(name), now.Before[name]
	switch {
	case attribute.Computed:
		// It must still be the same object that is deleted or replaced.
		return now.Action == schemas.Update || name != "uid" && name != "version"
	case name == "size" && now.Kind == kinds.ManagedGroupKind:
		return true // its pool's step adds and deletes its machines
	case name == "stopped", name == "size" && (removes(now) || promised.After.Bool("autoscaled")):
		return now.Unfinished
	case !removes(promised) && mismatches(nil, promised.After[name], value, attribute.Set) == nil:
		return true
	case !now.Unfinished && name != "instances" && name != "members":
		// "instances" and "members" lack a machine while another step replaces it, so those two may be partial.
		return false
	}
	return isMixOf(promised.Before[name], promised.After[name], value)
}

// isMixOf reports whether every part of a value comes from before or from after.
func isMixOf(before, after, value schemas.Value) bool {
	switch value := value.(type) {
	case nil:
		return true
	case schemas.Map:
		olds, _ := before.(schemas.Map)
		news, _ := after.(schemas.Map)
		foreign := func(key string) bool { return !isMixOf(olds[key], news[key], value[key]) }
		return !slices.ContainsFunc(keysOf(value, nil), foreign)
	case schemas.List:
		olds, _ := before.(schemas.List)
		news, _ := after.(schemas.List)
		partOf := func(other, item schemas.Value) bool { return isMixOf(other, nil, item) }
		return eachMatches(value, slices.Concat(olds, news), partOf)
	}
	return mismatches(nil, before, value, false) == nil || mismatches(nil, after, value, false) == nil
}

func (p pair) afterMismatches() (found []mismatch) {
	promised, now := p.promised, p.now
	// A computed value is promised only if the plan predicted it, as it does for an image.
	making := now.Action == promised.Action && (now.Action == schemas.Create || now.Action == schemas.Replace)
	for _, name := range keysOf(promised.After, now.After) {
		attribute := now.Kind.Attribute(name)
		unpredicted := now.Kind == kinds.ObjectKind && (promised.After[name] == nil || now.After[name] == nil)
		if attribute.Computed && (!making || unpredicted) || name == "size" && promised.After.Bool("autoscaled") {
			continue
		}
		wrong := mismatches([]string{name}, promised.After[name], now.After[name], attribute.Set)
		if wrong == nil && !attribute.Computed &&
			now.Resource != nil && isLiteralNow(promised.After[name], now.Resource.Attrs[name]) {
			wrong = []mismatch{{[]string{name}, promised.After[name], now.After[name]}}
		}
		found = append(found, wrong...)
	}
	return found
}

// describe shows values only if the object has no secret, since one side may hold in the clear what the other hides.
func (p pair) describe(sentence string, found []mismatch) (texts []string) {
	sides := schemas.List{p.promised.Before, p.promised.After, p.now.Before, p.now.After}
	secret := schemas.AnyLeaf(sides, report.Masked)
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
			text := mismatch{nil, promised.After, now.After}.describe(becomes, secret)
			found = append(found, Remark{"output." + now.Name, text})
		}
	}
	for _, output := range saved {
		if _, left := promises[output.Name]; left && output.Action == schemas.Create {
			const text = "the saved plan would create it, but the spec no longer has it"
			found = append(found, Remark{"output." + output.Name, text})
		}
	}
	return found
}
