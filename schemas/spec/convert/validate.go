package convert

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas/spec"
)

// fault is a diagnostic, with the line that it is about.
type fault struct{ summary, fix, line string }

// likelyWrong matches the warnings that would be errors on a version of Kubernetes that Slipway knows.
var likelyWrong = regexp.MustCompile(` lists no | has locked | would (not start|wait) `)

// dropRefused leaves out changes until the spec is valid. The error that each caused becomes the reason in the report.
func (c *conversion) dropRefused(ctx context.Context, check Check) error {
	dir, err := os.MkdirTemp("", "slipway-convert-")
	if err != nil {
		return fmt.Errorf("checking the spec: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }() // it holds only what is printed anyway

	faults, err := findFaults(ctx, dir, c.changes, check)
nextFault:
	for err == nil && len(faults) > 0 {
		first := faults[0]
		suspects := c.suspects(first)
		for _, i := range suspects {
			rest := slices.Delete(slices.Clone(c.changes), i, i+1)
			left, err := findFaults(ctx, dir, rest, check)
			if err != nil {
				return err
			}
			if first.count(left) < first.count(faults) {
				c.drop(i, first)
				faults = left
				continue nextFault
			}
		}
		// No single change is the cause, as when two variables give the same value, or several are each invalid.
		if len(suspects) == 0 {
			return fmt.Errorf("no valid spec can be made: %s; %s", first.summary, first.fix)
		}
		c.drop(suspects[0], first)
		faults, err = findFaults(ctx, dir, c.changes, check)
	}
	return err
}

func (c *conversion) drop(i int, f fault) {
	use{conversion: c, from: c.changes[i].from, item: c.changes[i].item}.omit(f.summary + "; " + f.fix)
	c.changes = slices.Delete(c.changes, i, i+1)
}

func (f fault) count(faults []fault) (n int) {
	for _, other := range faults {
		if other.summary == f.summary {
			n++
		}
	}
	return n
}

// suspects orders the changes by how likely each is to cause a fault. Among equals, a default goes first, and then the
// latest.
func (c *conversion) suspects(f fault) []int {
	order, scores := make([]int, len(c.changes)), make([]int, len(c.changes))
	for i, change := range c.changes {
		order[i] = i
		if slices.ContainsFunc(change.settings, func(s setting) bool {
			return strings.Contains(f.summary+f.line, s.path[strings.LastIndex(s.path, ".")+1:])
		}) {
			scores[i] = 2
			if change.from.implied {
				scores[i]++
			}
		}
		if change.item != "" && strings.Contains(f.summary, change.item) {
			scores[i] += 4
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(b, a)) })
	return order
}

func findFaults(ctx context.Context, dir string, changes []change, check Check) (faults []fault, err error) {
	text := render(changes)
	if err := cmp.Or(ctx.Err(), os.WriteFile(filepath.Join(dir, "cluster.hcl"), text, 0o600)); err != nil {
		return nil, fmt.Errorf("checking the spec: %w", err)
	}
	loaded, diags := spec.Load(ctx, spec.Options{Dir: dir, CacheDir: dir})
	if loaded != nil {
		diags.Add(check(loaded))
	}
	lines := strings.Split(string(text), "\n")
	for _, diag := range diags.List {
		f := fault{summary: diag.Summary, fix: diag.Detail}
		if diag.Subject != nil && diag.Subject.Start.Line > 0 {
			f.line = lines[min(diag.Subject.Start.Line, len(lines))-1]
		}
		if diag.Severity == hcl.DiagError || likelyWrong.MatchString(diag.Summary) {
			faults = append(faults, f)
		}
	}
	return faults, nil
}
