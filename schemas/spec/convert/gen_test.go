package convert

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestGen(t *testing.T) {
	b, _ := os.ReadFile("/tmp/conv-rows.txt")
	out := ""
	s := strings.NewReplacer("|AUDIT", "|ENABLE_APISERVER_ADVANCED_AUDIT=true", "|SCALE", "|ENABLE_CLUSTER_AUTOSCALER=true", "|LOGS", "|ENABLE_NODE_LOGGING=true").Replace(string(b))
	q := func(l []string, sep string) string { return "`" + strings.Join(l, "`"+sep+"`") + "`" }
	for _, l := range strings.Split(strings.TrimSpace(s), "\n") {
		f := strings.Split(l, "|")
		if l[0] == '#' {
			out += "| **" + l[1:] + "** | | |\n"
			continue
		}
		if l[0] == '~' {
			out += "| " + f[0][1:] + " | | " + f[1] + " |\n"
			continue
		}
		t.Run("x", func(t *testing.T) {
			n := strings.Fields(f[0])
			ex := "`" + f[1] + "`"
			if len(f) > 2 {
				ex += " with " + q(f[2:], " and ")
			}
			got := run(t, dump(append(slices.Clone(f[2:]), n[0]+"="+f[1])...))
			base := run(t, dump(f[2:]...))
			res := ""
			if m := regexp.MustCompile(`(?m)^  ` + n[0] + `(?: \(.*?\))?: (.*)$`).FindStringSubmatch(got.Report); m != nil {
				res = "Not carried over: " + m[1]
			} else {
				var d, e []string
				for k := range got.lines {
					if !base.lines[k] && !strings.HasPrefix(k, "variable") && !strings.Contains(k, "= var.") {
						d = append(d, k)
					}
				}
				for _, k := range d {
					if !slices.ContainsFunc(d, func(o string) bool { return strings.HasPrefix(o, k+".") }) {
						e = append(e, k)
					}
				}
				slices.Sort(e)
				res = q(e, ", ")
			}
			out += "| " + q(n, ", ") + " | " + ex + " | " + res + " |\n"
		})
	}
	os.WriteFile("/tmp/conv-table.md", []byte(out), 0o644)
}
