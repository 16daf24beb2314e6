package limits

import (
	"regexp"
	"strings"
)

// The HCL library allocates 96 bytes for every token before it parses, and then recurses without a bound. So a text is
// first measured here, by a scanner that stores no tokens.

// Syntax measures texts that share the limits on tokens and blocks.
type Syntax struct {
	tokens, blocks int
	textLines      *[]int // if set, it gets what TextLines returns
}

// Config measures a file of HCL, or an expression.
func (s *Syntax) Config(text string) *Error { return s.scan(text, level{kind: lines}) }

// Template measures a template file.
func (s *Syntax) Template(text string) *Error { return s.scan(text, level{kind: bare}) }

// TextLines returns the offset of each line that starts as literal text: in a heredoc or, if template is set, in the
// file itself.
func TextLines(text string, template bool) (starts []int) {
	s := Syntax{textLines: &starts}
	measure := s.Config
	if template {
		measure = s.Template
	}
	_ = measure(text) // the caller has already reported any error
	return starts
}

type levelKind int

const (
	lines  levelKind = iota // code in which a new line starts another expression
	code                    // any other
	quoted                  // this and the kinds below are literal text
	heredoc
	bare
)

// level is a bracket, a string or an interpolation that is open.
type level struct {
	kind   levelKind
	marker string // that ends a heredoc
	// directives is how many %{if} and %{for} are open, here and further out.
	directives int
	// operators counts those of the current expression so far. inherited is how many of them are in the levels outside.
	operators, inherited int
}

type scanner struct {
	*Syntax
	text   string
	at     int
	levels []level
}

func (s *Syntax) scan(text string, outermost level) *Error {
	sc := scanner{Syntax: s, text: text, levels: []level{outermost}}
	for sc.at < len(text) {
		start := sc.at
		if s.tokens++; sc.top().kind < quoted {
			sc.code()
		} else {
			sc.literal()
		}
		var err *Error
		switch top := sc.top(); {
		case len(sc.levels)-1+top.directives > maxDepth:
			err = tooDeep()
		case top.operators > maxOperators:
			err = Exceeded("this expression has more than %s operators", maxOperators, "move parts of it into locals")
		case s.tokens > maxTokens:
			err = Exceeded("the HCL has more than %s tokens", maxTokens, "write repeated blocks once, with for_each")
		case s.blocks > maxBlocks:
			err = Exceeded("the spec has more than %s blocks", maxBlocks, SplitFix)
		default:
			continue
		}
		return err.onLine(1 + strings.Count(text[:start], "\n"))
	}
	return nil
}

func (sc *scanner) top() *level { return &sc.levels[len(sc.levels)-1] }

func (sc *scanner) open(kind levelKind, marker string) {
	top := sc.top()
	sc.levels = append(sc.levels, level{kind, marker, top.directives, top.operators, top.operators})
}

func (sc *scanner) close() { sc.levels = sc.levels[:max(len(sc.levels)-1, 1)] }

// skip moves to the next place where end stands, or to the end of the text.
func (sc *scanner) skip(end string) {
	before, _, _ := strings.Cut(sc.text[sc.at:], end)
	sc.at += len(before)
}

var heredocStart = regexp.MustCompile(`^<<-?([\pL\pN_-]+)\r?\n`)

func isWord(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c >= 0x80
}

// firstWord returns the word that comes next, after any space.
func firstWord(text string) string {
	text = strings.TrimLeft(text, "~ \t\r\n")
	end := 0
	for end < len(text) && (isWord(text[end]) || text[end] == '-' && text[0] > '9') {
		end++
	}
	return text[:end]
}

// code takes one token.
func (sc *scanner) code() {
	rest, top := sc.text[sc.at:], sc.top()
	sc.at++
	switch c := rest[0]; {
	case c == ' ' || c == '\t' || c == '\r':
		sc.tokens--
	case isWord(c):
		sc.at += len(firstWord(rest)) - 1
	case c == '#' || strings.HasPrefix(rest, "//"):
		sc.skip("\n")
	case strings.HasPrefix(rest, "/*"):
		sc.at++
		sc.skip("*/")
		sc.at += len("*/")
	case c == '"':
		sc.open(quoted, "")
	case c == '<' && heredocStart.MatchString(rest):
		match := heredocStart.FindStringSubmatch(rest)
		sc.at += len(match[0]) - 1
		sc.open(heredoc, match[1])
	case c == '{' && firstWord(rest[1:]) != "for":
		if len(sc.levels) == 1 {
			sc.blocks++
		}
		sc.open(lines, "")
	case c == '[':
		top.operators++ // it may be an index
		sc.open(code, "")
	case c == '{' || c == '(':
		sc.open(code, "")
	case c == '}' || c == ')' || c == ']':
		sc.close()
	case c == ',' || c == '\n' && top.kind == lines:
		top.operators = top.inherited
	case c != '\n':
		top.operators++
	}
}

// literal takes text up to the end of its line, or up to whatever ends or interrupts it.
func (sc *scanner) literal() {
	top := sc.top()
	if top.kind == heredoc && sc.text[sc.at-1] == '\n' {
		if line, _, _ := strings.Cut(sc.text[sc.at:], "\n"); strings.TrimSpace(line) == top.marker {
			sc.at += len(line)
			sc.close()
			return
		}
	}
	if sc.textLines != nil && top.kind != quoted && (sc.at == 0 || sc.text[sc.at-1] == '\n') {
		*sc.textLines = append(*sc.textLines, sc.at)
	}
	for sc.at < len(sc.text) {
		rest := sc.text[sc.at:]
		sc.at++
		switch c := rest[0]; {
		case c == '\n':
			return
		case c == '\\' && top.kind == quoted:
			sc.at++
		case c == '"' && top.kind == quoted:
			sc.tokens++
			sc.close()
			return
		case c != '$' && c != '%':
		case strings.HasPrefix(rest, "$${") || strings.HasPrefix(rest, "%%{"):
			sc.at += 2
			return
		case strings.HasPrefix(rest[1:], "{"):
			switch word := firstWord(rest[2:]); {
			case c == '%' && (word == "if" || word == "for"):
				top.directives++
			case c == '%' && (word == "endif" || word == "endfor"):
				top.directives = max(top.directives-1, 0)
			}
			sc.at++
			sc.open(code, "")
			return
		default:
			return // the library ends a token here too
		}
	}
}
