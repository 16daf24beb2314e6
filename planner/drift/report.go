// Package drift turns what was observed of a cluster into findings. It does no I/O and reads no clock.
package drift

import (
	"slices"
	"time"

	"github.com/slipway-dev/slipway/schemas"
)

// Kind is the category of a finding.
type Kind string

// The kinds.
const (
	Changed    Kind = "changed"
	Deleted    Kind = "deleted"
	Unmanaged  Kind = "unmanaged"
	Outdated   Kind = "outdated"
	Expiring   Kind = "expiring"
	Unreadable Kind = "unreadable"
	Unapplied  Kind = "unapplied"
	Skipped    Kind = "skipped"
)

// Severity is how soon someone should look.
type Severity string

// The severities. Critical is only for a firewall rule that was opened to the internet by hand.
const (
	Critical Severity = "critical"
	High     Severity = "high"
	Medium   Severity = "medium"
	Low      Severity = "low"
	Info     Severity = "info"
)

// Kinds and Severities are in the order that reports use.
var (
	Kinds      = []Kind{Changed, Deleted, Unmanaged, Outdated, Expiring, Unreadable, Unapplied, Skipped}
	Severities = []Severity{Critical, High, Medium, Low, Info}
)

// Finding is one thing to report.
type Finding struct {
	Kind     Kind
	Severity Severity
	// Address is zero for what the spec does not declare.
	Address schemas.Address
	Block   string
	// Name is the object's name in the cloud or the cluster.
	Name string
	// Detail may be empty if there are Fields.
	Detail string
	Fields []Field
}

// Field is one difference. Its values are not masked yet: a secret on one side may be in the clear on the other.
type Field struct {
	Path          string
	Before, After schemas.Value
	// Manager is the Kubernetes field manager that set it, if that is known.
	Manager string
}

// Report is the outcome of one check.
type Report struct {
	// Dir is the cluster's folder, if it is one of several.
	Dir              string
	Cluster, Project string
	Time             time.Time
	Findings         []Finding
	// Ignored counts the findings that the ignore list removed.
	Ignored int
	// Applying says that nothing was compared, because an apply ran meanwhile.
	Applying bool
	// FailOn names kinds that give exit code 2 although they would not by themselves.
	FailOn []Kind
}

// Interrupt replaces the findings with one that says that an apply is running.
func (r *Report) Interrupt(detail string) {
	r.Applying, r.Ignored = true, 0
	detail += ", so nothing was compared"
	r.Findings = []Finding{{Kind: Skipped, Severity: Info, Name: r.Cluster, Detail: detail}}
}

// Fail replaces the findings with the error that stopped the check.
func (r *Report) Fail(cause error) {
	r.Ignored = 0
	r.Findings = []Finding{{Kind: Unreadable, Severity: High, Name: r.Cluster, Detail: cause.Error()}}
}

// fails reports whether a finding of that kind makes the exit code other than 0.
func (r *Report) fails(kind Kind) bool {
	return kind != Unapplied && kind != Skipped || slices.Contains(r.FailOn, kind)
}

// ExitCode is 1 if anything could not be checked, else 2 if there is drift, else 0.
func (r *Report) ExitCode() (code int) {
	for _, finding := range r.Findings {
		if finding.Kind == Unreadable {
			return 1
		}
		if r.fails(finding.Kind) {
			code = 2
		}
	}
	return code
}
