package drift

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Evidence is everything that a drift check has read.
type Evidence struct {
	Records  []schemas.Record
	Observed planner.Observed
	// Live is a tolerant plan, made from Observed. Blind is made with no observations, so it compares the spec with
	// state.
	Live, Blind *planner.Plan
	Surveys     []kinds.Survey
	Kubernetes  Kubernetes
	// Readers says who can read each place that Guarded returns. FormerReaders is what the last apply recorded.
	Readers       []kinds.Readers
	FormerReaders map[string][]string
}

// Examine fills in the findings, the most severe first.
func (r *Report) Examine(e Evidence, ignore []string) {
	objects := e.objects()
	findings := slices.Concat(
		e.edits(), e.editsAfterFailedStep(), e.unapplied(), e.secrets(), e.newReaders(),
		e.notesAndProblems(objects), e.unmanaged(),
	)
	list := ignoreList(ignore)
	for _, finding := range findings {
		if !list.trim(&finding) {
			r.Ignored++
			continue
		}
		if finding.Kind == Changed && finding.Address.Type == kinds.FirewallKind.Type {
			rateFirewallEdit(&finding, e.Observed[objects[finding.Address].Object].Attrs)
		}
		r.Findings = append(r.Findings, finding)
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(
			slices.Index(Severities, a.Severity)-slices.Index(Severities, b.Severity),
			slices.Index(Kinds, a.Kind)-slices.Index(Kinds, b.Kind),
			a.Address.Compare(b.Address), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Detail, b.Detail))
	})
}

// managed is an object that state or the spec has.
type managed struct {
	schemas.Object
	address schemas.Address
	block   string
}

func (m managed) finding(kind Kind, severity Severity, detail string) Finding {
	name := m.ID
	if strings.HasPrefix(name, "projects/") {
		name = path.Base(name)
	}
	return Finding{Kind: kind, Severity: severity, Address: m.address, Block: m.block, Name: name, Detail: detail}
}

func managedOf(c *planner.Change) managed {
	return managed{schemas.Object{Type: c.Kind.Type, ID: cmp.Or(c.BeforeID, c.AfterID)}, c.Address, c.Block}
}

// objects indexes the managed objects by their addresses, in state and in the spec.
func (e Evidence) objects() map[schemas.Address]managed {
	objects := map[schemas.Address]managed{}
	for _, c := range e.Blind.Changes {
		if _, current := objects[c.Address]; !current {
			objects[c.Address] = managedOf(c)
		}
		if c.Moved() {
			objects[c.MovedFrom] = managedOf(c)
		}
	}
	return objects
}

// edits finds the objects that differ from their records, or are gone.
func (e Evidence) edits() (findings []Finding) {
	retired := map[string]bool{}
	for _, record := range e.Records {
		retired[record.ID] = record.Retired
	}
	for _, d := range e.Live.Drift {
		object := managed{schemas.Object{Type: d.Kind.Type, ID: d.ID}, d.Address, d.Block}
		if d.Live == nil {
			if !retired[d.ID] {
				findings = append(findings, object.finding(Deleted, High, "it was deleted outside Slipway"))
			}
			continue
		}
		recorded := maps.Clone(d.Recorded)
		if d.Kind.MergeLive != nil {
			d.Kind.MergeLive(d.Live, recorded) // an autoscaled pool's size is not drift
		}
		finding := object.finding(Changed, Medium, "")
		switch d.Kind {
		case kinds.IdentityPoolKind:
			finding = object.finding(Changed, High, "it decides who may act as any pod of the cluster")
		case kinds.RoleKind:
			finding = object.finding(Changed, High, "it decides what the cluster may do in the project")
		}
		finding.Fields = differences(d.Kind, recorded, d.Live, d.ChangedBy)
		findings = append(findings, finding)
	}
	return findings
}

// transientAttrs are the attributes that can be neither as recorded nor as wanted while a step is half done.
var transientAttrs = []string{"stopped", "size", "instances", "members"}

// editsAfterFailedStep finds edits to the objects whose last step failed. The planner reports no drift for those, and
// they may stay so for weeks. A field that is neither as recorded nor as wanted is someone's edit.
func (e Evidence) editsAfterFailedStep() (findings []Finding) {
	pending := map[schemas.Object]schemas.Record{}
	for _, record := range e.Records {
		provider := kinds.Lookup(record.Address.Type).Provider
		if record.Pending != nil && (provider == kinds.GCE || provider == kinds.Kubernetes) {
			pending[record.Object()] = record
		}
	}
	for _, c := range e.Live.Changes {
		object := managedOf(c)
		record, unfinished := pending[object.Object]
		seen, asked := e.Observed[object.Object]
		switch {
		case !unfinished, !asked, seen.Err != nil, seen.Skipped != "":
			continue
		case !seen.Exists || !seen.Ours:
			existed := record.Pending.Action == schemas.Update || record.Creating() && record.Attrs["uid"] != nil
			if existed {
				findings = append(findings, object.finding(Deleted, High, "it was deleted outside Slipway"))
			}
			continue
		case c.Resource != nil && c.Resource.CreateOnly:
			continue
		}
		recorded := maps.Clone(record.Attrs)
		if c.Kind.MergeLive != nil {
			c.Kind.MergeLive(c.Before, recorded)
		}
		unwanted := differences(c.Kind, c.After, c.Before, nil)
		finding := object.finding(Changed, Medium, "")
		deleting := c.Kind == kinds.ObjectKind && record.Pending.Action == schemas.Delete
		changed := differences(c.Kind, recorded, c.Before, seen.ChangedBy)
		finding.Fields = slices.DeleteFunc(changed, func(field Field) bool {
			// A step records its entries of a shared attribute, such as labels, before it writes them.
			name, _, _ := strings.Cut(field.Path, ".")
			unwritten := c.Kind.Attribute(name).Shared && (field.After == nil || name == field.Path)
			asWanted := !slices.ContainsFunc(unwanted, func(other Field) bool {
				return overlap(field.Path, other.Path) && !schemas.HasUnknown(other.Before)
			})
			return unwritten || deleting || asWanted || slices.Contains(transientAttrs, field.Path)
		})
		if len(finding.Fields) > 0 {
			findings = append(findings, finding)
		}
	}
	return findings
}

// unapplied finds where the spec differs from state, whatever is live.
func (e Evidence) unapplied() (findings []Finding) {
	for _, c := range e.Blind.Changes {
		finding := managedOf(c).finding(Unapplied, Low, "")
		switch {
		case c.Unfinished:
			finding.Detail = "an apply began to change it and did not finish: apply again"
		case c.Action == schemas.Create:
			finding.Detail = "it is in the spec and not yet in state"
		case c.Action == schemas.Delete, c.Action == schemas.Forget:
			finding.Detail = "it is in state and no longer in the spec"
		case c.Action != schemas.NoOp:
			finding.Detail = "the spec asks to " + string(c.Action) + " it"
			finding.Fields = differences(c.Kind, c.Before, c.After, nil)
		case c.Moved():
			finding.Detail = "state has it as " + c.MovedFrom.String()
		case c.Reprotected:
			finding.Detail = "the spec changes its prevent_destroy"
		default:
			continue
		}
		findings = append(findings, finding)
	}
	for _, output := range e.Blind.Outputs {
		if output.Action != schemas.NoOp {
			name, detail := "output."+output.Name, "the spec asks to "+string(output.Action)+" it"
			findings = append(findings, Finding{Kind: Unapplied, Severity: Low, Name: name, Detail: detail})
		}
	}
	return findings
}

// secrets compares live sensitive values with the spec, since state does not hold them. A difference is a hand edit if
// another field manager set the field, and otherwise a value in the spec that is not applied yet.
func (e Evidence) secrets() (findings []Finding) {
	recorded := map[schemas.Object]schemas.Attrs{}
	for _, record := range e.Records {
		recorded[record.Object()] = record.Attrs
	}
	for _, c := range e.Live.Changes {
		object := managedOf(c)
		was := recorded[object.Object]
		if c.Action != schemas.Update && c.Action != schemas.Replace || !schemas.HasSecret(was) {
			continue
		}
		// A field in which state differs from the live object or from the spec has a finding already.
		reported := slices.Concat(differences(c.Kind, was, c.Before, nil), differences(c.Kind, was, c.After, nil))
		edited := object.finding(Changed, Medium, "")
		unapplied := object.finding(Unapplied, Low, "the spec has another sensitive value")
		for _, field := range differences(c.Kind, c.After, c.Before, e.Observed[object.Object].ChangedBy) {
			switch {
			case slices.ContainsFunc(reported, func(other Field) bool { return overlap(field.Path, other.Path) }):
			case field.Manager != "":
				edited.Fields = append(edited.Fields, field)
			default:
				field.Before, field.After = field.After, field.Before
				unapplied.Fields = append(unapplied.Fields, field)
			}
		}
		for _, finding := range []Finding{edited, unapplied} {
			if finding.Fields != nil {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// notesAndProblems turns the providers' notes, and the problems that would stop a plan, into findings.
func (e Evidence) notesAndProblems(objects map[schemas.Address]managed) (findings []Finding) {
	for _, note := range e.Live.Notes {
		object := objects[note.Address]
		finding := object.finding(Changed, Medium, note.Text) // an edit that no attribute can show
		switch note.Topic {
		case schemas.Outdated:
			finding.Kind, finding.Severity = Outdated, Low
		case schemas.Expiring:
			finding.Kind = Expiring
		case schemas.Skipped:
			finding.Kind, finding.Severity = Skipped, Info
		case schemas.Unhealthy:
			continue
		case schemas.Unchecked:
			finding.Kind, finding.Severity = Unreadable, High
		default:
			if !e.Observed[object.Object].Ours {
				continue // it is yet to be imported
			}
		}
		findings = append(findings, finding)
	}
	for _, problem := range e.Live.Problems {
		object := objects[problem.Address]
		finding := object.finding(Unapplied, Medium, problem.Text)
		if cause, unread := strings.CutPrefix(problem.Text, planner.ErrUnreadable.Error()+": "); unread {
			finding = object.finding(Unreadable, High, cause)
		} else if seen := e.Observed[object.Object]; seen.Exists && !seen.Ours {
			finding.Kind = Unmanaged
		}
		findings = append(findings, finding)
	}
	return findings
}
