package schemas

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
)

// ModuleType is the type of the block that calls a module.
const ModuleType = "module"

// ModulePath is the calls that lead to one instance of a module, as in module.a["k"].module.b. The root's is empty.
type ModulePath string

// Qualify returns the full address of something in the module.
func (m ModulePath) Qualify(name string) string {
	if m == "" {
		return name
	}
	return string(m) + "." + name
}

// Child returns the instance that a call in this module makes for a key.
func (m ModulePath) Child(label, key string) ModulePath {
	return ModulePath(m.Qualify(WithKey(ModuleType+"."+label, key)))
}

// Calls returns the address of each call on the path, the outermost first.
func (m ModulePath) Calls() (calls []Address) {
	var parent ModulePath
	for rest := string(m) + "."; ; {
		match := firstCall().FindStringSubmatch(rest)
		if match == nil {
			return calls
		}
		calls = append(calls, Address{ModuleType, match[1], unquote(match[2]), parent})
		parent, rest = parent.Child(match[1], unquote(match[2])), rest[len(match[0]):]
	}
}

// keyedAs gives each call that has no key the one that it has in another path.
func (m ModulePath) keyedAs(other ModulePath) (out ModulePath) {
	others := other.Calls()
	for i, call := range m.Calls() {
		if call.Key == "" && i < len(others) && others[i].Name == call.Name {
			call.Key = others[i].Key
		}
		out = out.Child(call.Name, call.Key)
	}
	return out
}

// Groups returns the groups of a resource in the module: each call on the path, with its key and without.
func (m ModulePath) Groups() (groups []Address) {
	for _, call := range m.Calls() {
		if groups = append(groups, Group(call.Whole().String())); call.Key != "" {
			groups = append(groups, Group(call.String()))
		}
	}
	return groups
}

var firstCall = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^module\.([\w-]+)(?:\[("(?:\\.|[^"\\])*"|[^"\]]+)\])?\.`)
})

// SplitModule splits an address, or a block's path, into its module and the rest.
func SplitModule(text string) (module ModulePath, rest string) {
	for strings.HasPrefix(text, ModuleType+".") {
		match := firstCall().FindStringSubmatch(text)
		if match == nil {
			break
		}
		module, text = module.Child(match[1], unquote(match[2])), text[len(match[0]):]
	}
	return module, text
}

// BlockType returns the firewall of module.a.firewall.web.
func BlockType(path string) string {
	_, rest := SplitModule(path)
	blockType, _, _ := strings.Cut(rest, ".")
	return blockType
}

// A module's files are parsed once for each instance, under names that hold the instance. So any range tells which
// call it belongs to.
const instanceMark = "\x00"

// FileName returns the name under which this instance parses a file.
func (m ModulePath) FileName(path string) string {
	if m == "" {
		return path
	}
	return path + instanceMark + string(m) + instanceMark
}

// WithoutInstances turns each FileName in a text back into its path.
func WithoutInstances(text string) string {
	var out strings.Builder
	for i, part := range strings.Split(text, instanceMark) {
		if i%2 == 0 {
			out.WriteString(part)
		}
	}
	return out.String()
}

// Where returns FILE:LINE.
func Where(at hcl.Range) string {
	return fmt.Sprintf("%s:%d", WithoutInstances(at.Filename), at.Start.Line)
}
