package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Table lines the cells up. An empty row starts a new table.
func Table(w io.Writer, rows [][]string) error {
	var text strings.Builder
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = cmp.Or(strings.Join(strings.Fields(Clean(cell)), " "), "-")
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, text.String())
	return errors.Join(err, table.Flush())
}

// Status renders a cluster's machines, etcd members and addons.
func Status(w io.Writer, status kinds.ClusterStatus) error {
	rows := [][]string{{"MACHINE", "BLOCK", "VERSION", "NODE", "BOOT"}}
	for _, m := range status.Machines {
		for _, p := range status.Problems { // a cause is long, and stands once
			m.Boot = strings.TrimSpace(strings.TrimSuffix(" "+m.Boot, " "+p.Why))
		}
		rows = append(rows, []string{m.Name, m.Block, m.Version, m.Node, m.Boot})
	}
	rows = append(rows, nil, []string{"ETCD MEMBER", "ROLE", "SERVING"})
	for _, member := range status.Etcd {
		rows = append(rows, []string{member.Name, member.Role, strconv.FormatBool(member.Serving)})
	}
	rows = append(rows, nil, []string{"ADDON", "WORKLOAD", "READY"})
	for _, addon := range status.Addons {
		rows = append(rows, []string{addon.Addon, addon.Workload, fmt.Sprintf("%d/%d", addon.Ready, addon.Wanted)})
	}
	// The problems come last, since the end is what stays on the screen.
	text := "\nNothing is wrong.\n"
	if len(status.Problems) > 0 {
		text = ""
	}
	indent := strings.NewReplacer("\n", "\n        ")
	for _, p := range status.Problems {
		text += fmt.Sprintf("\nProblem: %s\n  Why:  %s\n  Next: %s\n", p.What, indent.Replace(p.Why), p.Next)
	}
	err := Table(w, rows)
	if err == nil {
		_, err = io.WriteString(w, Clean(text))
	}
	return err
}

// Snapshots renders a list of etcd's snapshots.
func Snapshots(w io.Writer, snapshots []kinds.Snapshot) error {
	rows := [][]string{{"SNAPSHOT", "TAKEN", "KUBERNETES", "SIZE"}}
	for _, s := range snapshots {
		size := fmt.Sprintf("%.1f MiB", float64(s.Size)/(1<<20))
		rows = append(rows, []string{s.Name, s.Taken.UTC().Format(time.RFC3339), s.KubernetesVersion, size})
	}
	return Table(w, rows)
}
