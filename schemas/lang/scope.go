package lang

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
)

// Scope is the files of one folder, which share their names: the root folder, or one instance of a module.
type Scope struct {
	Path schemas.ModulePath
	// Statements are the blocks of the types in Language.Statements, in the order of the files.
	Statements []*hclsyntax.Block

	dir       string     // relative to the root folder
	call      *Node      // nil for the root
	iteration *Iteration // of the call's for_each
	nodes     map[string]*Node
	// paths holds the variable path, as an expression sees it.
	paths map[string]cty.Value
	// repeated says that some call on the way has for_each. draft says that this stands for all instances of such a
	// call: it is declared, so that errors show even with no instance, and never evaluated.
	repeated, draft bool
}

func newScope(at schemas.ModulePath, dir string) *Scope {
	paths := cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal(dir), "root": cty.StringVal(".")})
	return &Scope{Path: at, dir: dir, nodes: map[string]*Node{}, paths: map[string]cty.Value{"path": paths}}
}

// Enter makes a scope the one in which names are looked up, until the function that it returns is called.
func (m *Module) Enter(s *Scope) (leave func()) {
	outer := m.scope
	m.scope = s
	return func() { m.scope = outer }
}

// lookUp returns what a name such as var.size means in a scope, or nil.
func (m *Module) lookUp(s *Scope, root, name string) *Node {
	if schema := m.schemas[root]; schema != nil && schema.Shared {
		return m.nodes[name]
	}
	return s.nodes[name]
}

// labels returns the sorted labels of the scope's nodes of one type.
func (s *Scope) labels(nodeType string) (labels []string) {
	for _, n := range s.nodes {
		if n.Type == nodeType {
			labels = append(labels, n.Label)
		}
	}
	slices.Sort(labels)
	return labels
}

// declareFolder declares the files of a scope and the modules that they call, and reports whether there is any file.
func declareFolder(m *Module, s *Scope, entries []fs.DirEntry) (found bool) {
	defer m.Enter(s)()
	for _, entry := range entries {
		if IsSource(entry) {
			found = true
			declareFile(m, path.Join(s.dir, entry.Name()))
		}
	}
	for _, label := range s.labels(schemas.ModuleType) {
		declareCall(m, s.nodes[schemas.ModuleType+"."+label])
	}
	return found
}

// declareInstance declares the files of a call's source. It returns nil after an error.
func declareInstance(m *Module, n *Node, each *Iteration) *Scope {
	at, key := n.Syntax.Body.Attributes["source"].Expr.Range(), ""
	if each != nil {
		key = each.key.AsString()
	}
	if m.used.modules++; m.used.modules > limits.Modules {
		m.base.meter.Refuse(at, limits.Exceeded("the spec has more than %s modules", limits.Modules, limits.SplitFix))
	}
	if m.OverLimit() {
		return nil
	}
	s := newScope(n.Scope.Path.Child(n.Label, key), n.call.dir)
	s.call, s.iteration = n, each
	s.repeated, s.draft = n.Scope.repeated || n.keyed, n.Scope.draft || n.keyed && each == nil
	entries, err := m.Files.List(s.dir)
	switch {
	case err != nil:
		m.Errorf(at, "the module %v", err).
			Fix("name a folder inside the Git repository that holds the spec, relative to this file")
	case !declareFolder(m, s, entries):
		m.Errorf(at, "there is no .hcl file in %s", s.dir).Fix("name the module's folder, relative to this file")
	default:
		return s
	}
	m.Damage.Incomplete, m.Damage.UnreadFile = true, true
	return nil
}

// CalledFolders returns the absolute paths of the modules' folders.
func (m *Module) CalledFolders() (folders []string) {
	for _, s := range m.calls {
		if folder, _, err := m.Files.Stat(s.dir); err == nil {
			folders = append(folders, folder)
		}
	}
	return folders
}

// calledFrom words the calls that lead to a scope, for an error in it.
func (s *Scope) calledFrom() string {
	var places []string
	for in := s; in.call != nil; in = in.call.Scope {
		places = append(places, Place(in.call.Header))
	}
	return string(s.Path) + ", called at " + strings.Join(places, ", from ")
}

// inFile returns the range at the start of one of a scope's files.
func (s *Scope) inFile(name string) hcl.Range {
	return hcl.Range{Filename: s.Path.FileName(name), Start: hcl.InitialPos}
}

// IsSource reports whether an entry of a folder is one of its module's files.
func IsSource(entry fs.DirEntry) bool {
	return strings.HasSuffix(entry.Name(), ".hcl") && entry.Name()[0] != '.' && !entry.IsDir()
}
