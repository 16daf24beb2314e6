package spec

import (
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas/spec/internal/fold"
)

// parseFile reads a large file in pieces, side by side. The library holds all of a text's tokens at once, in a slice
// that it keeps outgrowing, so that takes a fraction of the time and memory.
func parseFile(name, text string) (*hclsyntax.Body, hcl.Diagnostics) {
	if blocks := parsePieces(name, text); blocks != nil {
		return &hclsyntax.Body{Blocks: blocks}, nil
	}
	file, diags := fold.ParseConfig(text, name, hcl.InitialPos)
	return file.Body.(*hclsyntax.Body), diags
}

// parsePieces cuts after lines that hold only a closing brace. It returns nil unless every piece is sound and holds
// only blocks, which a cut within a block, a heredoc or a comment rules out.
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
		for strings.HasPrefix(rest[length:], blockEnd[1:]) { // the first closed something within a block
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
	pieces, sound := make([]hclsyntax.Blocks, len(starts)), make([]bool, len(starts))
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
				sound[i] = true
			}
			return nil
		})
	}
	_ = parsers.Wait() // sound says how each went
	if slices.Contains(sound, false) {
		return nil
	}
	return slices.Concat(pieces...)
}
