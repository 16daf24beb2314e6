package lang

import (
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas/lang/internal/fold"
)

// parseFile parses a large file in pieces, in parallel. The HCL library holds all of a text's tokens at once, on one
// core, which makes a first plan of 10,000 blocks a fifth slower.
func parseFile(name, text string) (*hclsyntax.Body, hcl.Diagnostics) {
	if blocks := parsePieces(name, text); blocks != nil {
		return &hclsyntax.Body{Blocks: blocks}, nil
	}
	file, diags := fold.ParseConfig(text, name, hcl.InitialPos)
	return file.Body.(*hclsyntax.Body), diags
}

// parsePieces cuts the text after lines that hold only a closing brace. It returns nil unless every piece parses and
// holds only blocks. That is never so if a cut falls within a block, a heredoc or a comment.
func parsePieces(name, text string) hclsyntax.Blocks {
	const least, blockEnd = 1 << 10, "\n}\n"
	var starts []hcl.Pos
	for at := hcl.InitialPos; ; {
		starts = append(starts, at)
		rest := text[at.Byte:]
		length := strings.Index(rest[min(least, len(rest)):], blockEnd)
		if length < 0 {
			break
		}
		length += least + len(blockEnd)
		for strings.HasPrefix(rest[length:], blockEnd[1:]) { // the earlier brace closed a nested block
			length += len(blockEnd[1:])
		}
		// The library would skip a byte order mark at the start of a piece.
		if length == len(rest) || rest[length] >= utf8.RuneSelf {
			break
		}
		at.Byte, at.Line = at.Byte+length, at.Line+strings.Count(rest[:length], "\n")
	}
	if len(starts) == 1 {
		return nil
	}
	pieces, parsed := make([]hclsyntax.Blocks, len(starts)), make([]bool, len(starts))
	var parsers errgroup.Group
	parsers.SetLimit(runtime.GOMAXPROCS(0))
	for i, start := range starts {
		piece := text[start.Byte:]
		if i+1 < len(starts) {
			piece = text[start.Byte:starts[i+1].Byte]
		}
		parsers.Go(func() error {
			file, diags := fold.ParseConfig(piece, name, start)
			if body := file.Body.(*hclsyntax.Body); len(diags)+len(body.Attributes) == 0 {
				pieces[i] = body.Blocks
				parsed[i] = true
			}
			return nil
		})
	}
	_ = parsers.Wait() // errors are in parsed
	if slices.Contains(parsed, false) {
		return nil
	}
	return slices.Concat(pieces...)
}
