package saved

import (
	"io"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// FuzzDecode does with any file that is accepted what show, comment and apply do.
func FuzzDecode(f *testing.F) {
	before := attrs{
		"name": str("a"), "tags": schemas.List{str("t")}, "metadata": object{"kube-env": str("A: b\n")},
		"manifest": object{"data": schemas.Secret{}},
	}
	after := attrs{
		"name": str("b"), "uid": schemas.Unknown{}, "metadata": object{"kube-env": schemas.WithGaps("A: c\n")},
	}
	for _, c := range []*planner.Change{
		change(kinds.InstanceKind, schemas.Replace, before, after),
		change(kinds.ObjectKind, schemas.Update, before, after),
		change(kinds.CertificateKind, schemas.Create, nil, after),
		change(kinds.FirewallKind, schemas.Delete, before, nil),
	} {
		plan := planOf(c)
		plan.Drift = []planner.Drift{{Address: c.Address, Kind: c.Kind, Recorded: before}}
		plan.Outputs = []planner.OutputChange{{Name: "o", Action: schemas.Create, After: schemas.Unknown{}}}
		header := Header{
			ID: "id", Time: time.Unix(1, 0), Targets: []string{"firewall.x"}, Replace: []string{c.Address.String()},
		}
		data, err := (&File{header, report.NewReview(plan, "demo", "")}).Encode()
		must(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Decode(data)
		if err != nil {
			return
		}
		must(t, file.Text(io.Discard, report.Style{Verbose: true}))
		must(t, file.Markdown(io.Discard, report.CommentSize, false))
		must(t, file.JSON(io.Discard))
		file.Options(nil, true)
		file.Check(file.Plan, true)
		file.Check(&planner.Plan{}, false)
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
