package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

func (a *app) certsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "certs",
		Short:   "List the certificates, the first to expire first",
		Example: "  slipway certs",
		Args:    cobra.NoArgs,
	}
	w := a.workspace(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		snapshot, err := w.recall(cmd.Context())
		if err != nil {
			return err
		}
		type certificate struct {
			Address    string `json:"address"`
			CommonName string `json:"common_name"`
			NotAfter   string `json:"not_after"`
			CA         bool   `json:"ca"`
		}
		list := []certificate{}
		for _, r := range snapshot.Records {
			if end := r.Attrs.Text("not_after"); r.Address.Type == kinds.CertificateKind.Type && end != "" {
				list = append(list, certificate{r.Address.String(), r.Attrs.Text("common_name"), end, r.Attrs["issuer"] == nil})
			}
		}
		slices.SortStableFunc(list, func(x, y certificate) int { return cmp.Compare(x.NotAfter, y.NotAfter) })
		if *asJSON {
			return printJSON(list)
		}
		rows := [][]string{{"EXPIRES", "ADDRESS", "COMMON NAME"}}
		for _, c := range list {
			rows = append(rows, []string{c.NotAfter, c.Address, c.CommonName})
		}
		return printTable(rows)
	}
	return cmd
}
