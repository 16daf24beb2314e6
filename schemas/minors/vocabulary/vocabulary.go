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
	EtcdGates   = "etcd feature gate"
	Plugins     = "admission plugin"
	APIs        = "API version"
	Controllers = "controller"
	// Kinds are those of the alpha and beta APIs, as GROUP/VERSION/KIND.
	Kinds = "kind"
	// KubeletFields are the paths in KubeletConfiguration, where * stands for each element of a list or a map.
	// Importing that type would link Prometheus and most of the Kubernetes API into every command.
	KubeletFields = "kubelet field"
)

//go:embed *.txt
var files embed.FS

// List maps a name to its detail: the type of a field or of a flag that is not plain text, the value of a locked gate,
// or else "".
type List map[string]string

var parsed sync.Map // a List for each minor and heading

// Of returns one list of Kubernetes 1.minor. It is empty if that version has not been recorded.
func Of(minor int, heading string) List {
	key := fmt.Sprint(minor, heading)
	if list, ok := parsed.Load(key); ok {
		return list.(List)
	}
	data, _ := files.ReadFile(fmt.Sprintf("1.%d.txt", minor))
	_, words, _ := strings.Cut(string(data), "\n["+heading+"]")
	words, _, _ = strings.Cut(words, "\n[")
	list := List{}
	for word := range strings.FieldsSeq(words) {
		name, detail, _ := strings.Cut(word, "=")
		list[name] = detail
	}
	parsed.Store(key, list)
	return list
}

// Dropped returns the minor that dropped a name which 1.minor lacks, or 0 if it has it or no earlier one did.
func Dropped(minor int, heading, name string) int {
	for earlier := minor; len(Of(earlier, heading)) > 0; earlier-- {
		if _, listed := Of(earlier, heading)[name]; listed && earlier < minor {
			return earlier + 1
		} else if listed {
			break
		}
	}
	return 0
}
