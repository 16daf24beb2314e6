// Package vocabulary lists the flags, gates, plugins and APIs that each Kubernetes version accepts. record.sh writes
// the lists.
package vocabulary

import (
	"embed"
	"fmt"
	"strings"
	"sync"
)

// The headings of the lists. A program's flags are listed under the program's name.
const (
	Gates       = "feature gate"
	Plugins     = "admission plugin"
	APIs        = "API version"
	Controllers = "controller"
)

//go:embed *.txt
var files embed.FS

// List maps a name to its detail: the type of a flag that is not plain text, the value of a locked gate, or else "".
type List map[string]string

var lists = sync.OnceValue(func() map[int]map[string]List {
	all := map[int]map[string]List{}
	entries, _ := files.ReadDir(".") // it is embedded
	for _, entry := range entries {
		var minor int
		_, _ = fmt.Sscanf(entry.Name(), "1.%d.txt", &minor) // a test checks that each version has its lists
		data, _ := files.ReadFile(entry.Name())
		all[minor] = map[string]List{}
		for _, section := range strings.Split(string(data), "\n[")[1:] {
			heading, words, _ := strings.Cut(section, "]")
			list := List{}
			for word := range strings.FieldsSeq(words) {
				name, detail, _ := strings.Cut(word, "=")
				list[name] = detail
			}
			all[minor][heading] = list
		}
	}
	return all
})

// Of returns one list of Kubernetes 1.minor, or nil if that version has not been recorded.
func Of(minor int, heading string) List { return lists()[minor][heading] }
