package engine

import (
	"context"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/manifests/repository"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// renderCharts asks the cluster for the values that the charts have generated, and renders them with those. With no
// connection, such values count as unchanged.
func (s *Session) renderCharts(ctx context.Context, records []schemas.Record, conn *connection) (*spec.Spec, error) {
	if len(s.spec.Charts) == 0 {
		return s.spec, nil
	}
	var inquiries []kinds.ReleaseInquiry
	for _, chart := range s.spec.Charts {
		inquiries = append(inquiries, kinds.ReleaseInquiry{
			Namespace: chart.Namespace, Name: chart.Release, Helm: len(chart.Imports) > 0,
			Secrets: secretsOf(chart, records),
		})
	}
	answers := slices.Repeat([]kinds.ReleaseFacts{{Unread: "the cluster was not asked"}}, len(inquiries))
	if conn != nil {
		answers = conn.Objects.Releases(ctx, inquiries)
	}
	facts := map[string]kinds.ReleaseFacts{}
	for i, chart := range s.spec.Charts {
		facts[chart.ID()] = answers[i]
	}
	rendered, diags, err := interruptibly(ctx, func() (*spec.Spec, spec.Diagnostics) {
		return s.spec.Render(records, facts)
	})
	if err != nil {
		return nil, err
	}
	diags.Read = s.diagnostics.Read
	s.diagnostics = diags
	return rendered, s.showDiagnostics()
}

// secretsOf returns the Secrets that a chart has applied, but for that of its generated values.
func secretsOf(chart spec.Chart, records []schemas.Record) (secrets []kinds.Identity) {
	i := slices.IndexFunc(records, func(r schemas.Record) bool {
		return r.Object() == schemas.Object{Type: kinds.ReleaseKind.Type, ID: chart.ID()}
	})
	for _, r := range records {
		if i < 0 || r.Block != records[i].Block || r.BlockKey != records[i].BlockKey ||
			r.Address.Type != kinds.ObjectKind.Type {
			continue
		}
		if id := kinds.IdentityOf(r.Attrs); id.Type() == "Secret" && id.Name != kinds.StoreName(chart.Release) {
			secrets = append(secrets, id)
		}
	}
	return secrets
}

// Lock fetches the remote charts, and returns their digests.
func (s *Session) Lock(ctx context.Context, upgrade bool) (lock repository.Lock, err error) {
	lock, s.diagnostics, err = interruptibly(ctx, func() (repository.Lock, spec.Diagnostics) {
		return spec.Lock(ctx, s.Spec, upgrade)
	})
	if err != nil {
		return nil, err
	}
	return lock, s.showDiagnostics()
}
