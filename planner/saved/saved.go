// Package saved encodes a plan as a file, and checks a new plan against it. A saved plan is a promise: applying it
// plans again, and goes on only if the new plan does what the file shows, or what is left of that. It does no I/O.
package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// format is the version of the files that this program writes.
const format = 1

// File is a saved plan.
type File struct {
	Header
	*report.Review
}

// Header holds the options and variables that are needed to plan again.
type Header struct {
	Format int `json:"format"`
	// ID is how state remembers that the plan has been applied.
	ID            string    `json:"id"`
	Time          time.Time `json:"time"`
	Targets       []string  `json:"targets,omitempty"`
	Replace       []string  `json:"replace,omitempty"`
	UpdateImages  bool      `json:"update_images,omitempty"`
	DeleteVolumes bool      `json:"delete_volumes,omitempty"`
	DeleteBackups bool      `json:"delete_backups,omitempty"`
	// Ignored names the preflight checks that only warn.
	Ignored []string `json:"ignore_preflight_errors,omitempty"`
	// Late holds, by address, a digest of the expressions whose values are unknown until apply.
	Late map[string]string `json:"late_values,omitempty"`
	Variables
}

// Encode returns the file's contents: the JSON plan, with the header at slipway.saved.
func (f *File) Encode() ([]byte, error) {
	header := f.Header
	header.Format = format
	encoded, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = f.Save(&out, encoded)
	return out.Bytes(), err
}

// Decode reads what Encode wrote. Its error is a predicate, to follow the file's name.
func Decode(data []byte) (*File, error) {
	// A newer format may have any shape, so its number is read alone.
	var version struct {
		Slipway struct{ Saved struct{ Format int } }
	}
	err := json.Unmarshal(data, &version)
	switch found := version.Slipway.Saved.Format; {
	case found > format:
		return nil, fmt.Errorf("has format %d, and this Slipway knows only format %d: upgrade Slipway", found, format)
	case err != nil:
		return nil, fmt.Errorf("is not a saved plan (%w): make one with `slipway plan --out FILE`", err)
	case found != format:
		return nil, errors.New("is not a saved plan: make one with `slipway plan --out FILE`")
	}
	var document struct{ Slipway struct{ Saved Header } }
	f := &File{}
	if err = json.Unmarshal(data, &document); err == nil {
		f.Header = document.Slipway.Saved
		f.Review, err = report.Load(data)
	}
	if err == nil && (f.ID == "" || f.Time.IsZero()) {
		err = errors.New("it has no id or no time")
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged, so plan again: %w", err)
	}
	return f, nil
}

// Options returns the options to plan again with. Once an apply of the file has begun, they leave out the replacements
// and targets that it has finished, and done says that no target is left.
func (f *File) Options(records []schemas.Record, begun bool) (options cluster.Options, done bool) {
	options = cluster.Options{
		Options: planner.Options{
			Destroy: f.Plan.Destroy, Targets: slices.Clone(f.Targets), UpdateImages: f.UpdateImages,
		},
		DeleteVolumes: f.DeleteVolumes, DeleteBackups: f.DeleteBackups,
	}
	if !begun {
		options.Replace = f.Replace
		return options, false
	}
	options.Targets = slices.DeleteFunc(options.Targets, func(target string) bool {
		return !slices.ContainsFunc(records, func(r schemas.Record) bool { return r.Named(target, r.Address) }) &&
			!slices.ContainsFunc(f.Plan.Changes, func(c *planner.Change) bool {
				return !removes(c) && mayName(target, c)
			})
	})
	for _, text := range f.Replace {
		address, _ := schemas.ParseAddress(text) // it was valid when the plan was made
		if isMachine := !strings.Contains(text, "."); isMachine || f.awaitsReplacement(address, records) {
			options.Replace = append(options.Replace, text)
		} else if f.Plan.Targeted {
			options.Targets = append(options.Targets, text)
		}
	}
	return options, f.Plan.Targeted && len(options.Targets) == 0
}

// mayName reports whether a target may name a change. A saved plan does not say which for_each key a Kubernetes object
// came from, so any key matches.
func mayName(target string, c *planner.Change) bool {
	place := schemas.Place{Block: c.Block, Groups: c.Address.Module.Groups()}
	if parsed, err := schemas.ParseAddress(target); err == nil && c.Kind == kinds.ObjectKind {
		place.BlockKey = parsed.Key
	}
	return place.Named(target, c.Address)
}

// awaitsReplacement reports whether state still has the very object that the plan replaces.
func (f *File) awaitsReplacement(address schemas.Address, records []schemas.Record) bool {
	i := slices.IndexFunc(f.Plan.Changes, func(c *planner.Change) bool {
		return c.Address == address && c.Action == schemas.Replace
	})
	if i < 0 {
		return false
	}
	c := f.Plan.Changes[i]
	return slices.ContainsFunc(records, func(r schemas.Record) bool {
		remaking := r.Creating() && !c.Kind.Versioned
		return r.Address.Type == address.Type && r.ID == c.BeforeID && !r.Retired && !remaking &&
			r.Attrs.Text("uid") == c.Before.Text("uid") && r.Attrs.Text("version") == c.Before.Text("version")
	})
}

// removes reports whether a change deletes or forgets its object.
func removes(c *planner.Change) bool { return c.Action == schemas.Delete || c.Action == schemas.Forget }
