package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/slipway-dev/slipway/schemas"
)

// GraphNode is a resource and its place in the graph.
type GraphNode struct {
	Address           schemas.Address
	Block             string
	DependsOn, Groups []schemas.Address
}

// Graph draws resources, clustered by block, as "dot" or "mermaid". An arrow points at what is needed first, and
// from a group at the resources in it.
func Graph(w io.Writer, nodes []GraphNode, format string) error {
	p := &printer{}
	switch format {
	case "dot":
		newDrawing(nodes).dot(p)
	case "mermaid":
		newDrawing(nodes).mermaid(p)
	default:
		return fmt.Errorf("%q is not a graph format: use dot or mermaid", format)
	}
	return p.flush(w)
}

type drawing struct {
	vertices []schemas.Address                     // in order
	clusters map[string][]schemas.Address          // by block; "" holds what is in none
	edges    map[schemas.Address][]schemas.Address // in order
}

func newDrawing(nodes []GraphNode) drawing {
	d := drawing{clusters: map[string][]schemas.Address{}, edges: map[schemas.Address][]schemas.Address{}}
	blockOf := map[schemas.Address]string{}
	for _, node := range nodes {
		for _, needed := range node.DependsOn {
			blockOf[needed] = ""
		}
		d.edges[node.Address] = append(d.edges[node.Address], node.DependsOn...)
	}
	for _, node := range nodes {
		blockOf[node.Address] = node.Block
		own := schemas.Group(node.Block)
		for _, group := range append(slices.Clip(node.Groups), own) {
			if _, needed := blockOf[group]; needed {
				d.edges[group] = append(d.edges[group], node.Address)
				if group == own {
					blockOf[group] = node.Block
				}
			}
		}
	}
	d.vertices = slices.SortedFunc(maps.Keys(blockOf), schemas.Address.Compare)
	for _, vertex := range d.vertices {
		d.clusters[blockOf[vertex]] = append(d.clusters[blockOf[vertex]], vertex)
		slices.SortFunc(d.edges[vertex], schemas.Address.Compare)
		d.edges[vertex] = slices.Compact(d.edges[vertex])
	}
	return d
}

// notation is how a format writes each part of a drawing.
type notation struct {
	open   func(number int, block string) string
	close  string
	vertex func(schemas.Address) string
	edge   func(from, to schemas.Address) string
}

func (d drawing) write(p *printer, n notation) {
	for number, block := range slices.Sorted(maps.Keys(d.clusters)) {
		var vertices []string
		for _, vertex := range d.clusters[block] {
			vertices = append(vertices, n.vertex(vertex))
		}
		if block == "" {
			p.body(2, vertices)
			continue
		}
		p.line(2, plain.of(n.open(number, block)))
		p.body(4, vertices)
		p.line(2, plain.of(n.close))
	}
	for _, from := range d.vertices {
		for _, to := range d.edges[from] {
			p.line(2, plain.of(n.edge(from, to)))
		}
	}
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func (d drawing) dot(p *printer) {
	quote := func(text string) string { return `"` + dotEscapes.Replace(oneLine(text)) + `"` }
	p.body(0, []string{"digraph slipway {", "  rankdir = RL;", "  node [shape = box];"})
	d.write(p, notation{
		open: func(number int, block string) string {
			return fmt.Sprintf("subgraph cluster_%d { label = %s;", number, quote(block))
		},
		close: "}",
		vertex: func(a schemas.Address) string {
			if a.IsGroup() {
				return quote(a.String()) + " [shape = ellipse, style = dashed];"
			}
			return quote(a.String()) + ";"
		},
		edge: func(from, to schemas.Address) string { return quote(from.String()) + " -> " + quote(to.String()) + ";" },
	})
	p.line(0, plain.of("}"))
}

func (d drawing) mermaid(p *printer) {
	ids := make(map[schemas.Address]string, len(d.vertices))
	for i, vertex := range d.vertices {
		ids[vertex] = fmt.Sprintf("n%d", i)
	}
	p.line(0, plain.of("flowchart RL"))
	d.write(p, notation{
		open: func(number int, block string) string {
			return fmt.Sprintf("subgraph b%d[%s]", number, mermaidText(block))
		},
		close: "end",
		vertex: func(a schemas.Address) string {
			if a.IsGroup() {
				return ids[a] + "([" + mermaidText(a.String()) + "])"
			}
			return ids[a] + "[" + mermaidText(a.String()) + "]"
		},
		edge: func(from, to schemas.Address) string { return ids[from] + " --> " + ids[to] },
	})
}

// mermaidText writes as an entity whatever Mermaid might read as its own syntax, Markdown or HTML.
func mermaidText(text string) string {
	var out strings.Builder
	for _, r := range oneLine(text) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_.-/ ", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return `"` + out.String() + `"`
}
