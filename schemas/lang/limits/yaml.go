package limits

import "strings"

// The YAML libraries allocate a few hundred bytes for every value of a document before they return. So a text is first
// counted here, by a scanner that stores nothing.

// Count measures a document of YAML or JSON before it is parsed. The text need not be valid.
func (y *YAML) Count(document string) *Error {
	s := newYAMLScanner(document)
	for s.at < len(s.text) {
		start := s.at
		var err *Error
		switch s.token(); {
		case len(s.brackets) > maxDepth:
			err = tooDeep()
		case s.values > maxInDocument:
			err = Exceeded("this document has more than %s values", maxInDocument,
				"make it smaller; a List can be written as many documents")
		case y.values+s.values > maxValues:
			err = Exceeded("the documents have more than %s values", maxValues, "split them among several files")
		default:
			continue
		}
		return err.onLine(1 + strings.Count(s.text[:start], "\n"))
	}
	y.values += s.values
	return nil
}

// Aliases is Document for a parser that bounds nesting itself. It skips the second parse if the document has no alias.
func (y *YAML) Aliases(document string) *Error {
	if !strings.Contains(document, "&") || !strings.Contains(document, "*") {
		return nil
	}
	for s := newYAMLScanner(document); s.at < len(s.text); {
		if s.text[s.at] == '*' {
			return y.Document(document)
		}
		s.token()
	}
	return nil
}

// Values returns how many have been counted.
func (y *YAML) Values() int { return y.values }

type yamlScanner struct {
	text     string
	at, line int    // offsets: of the next byte, and of the start of its line
	values   int    // entries and elements, and one more for each map
	brackets []byte // that are open
	// parent is the column of the key or dash that the next value belongs to. key is the column of the token that may
	// turn out to be a key.
	parent, key int
}

func newYAMLScanner(text string) *yamlScanner {
	for _, lineEnd := range []string{"\r\n", "\r", "\u0085", "\u2028", "\u2029"} {
		text = strings.ReplaceAll(text, lineEnd, "\n")
	}
	return &yamlScanner{text: strings.TrimPrefix(text, "\ufeff"), parent: -1, key: -1}
}

func (s *yamlScanner) blank(at int) bool {
	return at >= len(s.text) || s.text[at] == ' ' || s.text[at] == '\n' || s.text[at] == '\t'
}

func (s *yamlScanner) token() {
	c, column, flow := s.text[s.at], s.at-s.line, len(s.brackets) > 0
	if s.blank(s.at) {
		if s.at++; c == '\n' {
			if s.line = s.at; !flow {
				s.key = -1
			}
		}
		for s.at < len(s.text) && s.text[s.at] == ' ' { // most of a CRD is indentation
			s.at++
		}
		return
	}
	if s.key < 0 {
		s.key = column
	}
	switch rest := s.text[s.at:]; {
	case c == '#', c == '%' && column == 0:
		s.toLineEnd()
	case column == 0 && (strings.HasPrefix(rest, "---") || strings.HasPrefix(rest, "...")) && s.blank(s.at+3):
		s.at, s.parent, s.key = s.at+3, -1, -1
	case c == '"' || c == '\'': // a doubled quote ends one text and starts the next
		for s.at++; s.at < len(s.text) && s.text[s.at] != c; s.at++ {
			if c == '"' && s.text[s.at] == '\\' {
				s.at++
			}
		}
		s.at++
	case c == '[' || c == '{':
		if s.at, s.values, s.brackets = s.at+1, s.values+1, append(s.brackets, c); c == '{' {
			s.values++
		}
	case flow && (c == ']' || c == '}'):
		s.at, s.brackets = s.at+1, s.brackets[:len(s.brackets)-1]
	case flow && (c == ',' || c == ':' || c == '?'):
		if s.at++; c == ',' || s.brackets[len(s.brackets)-1] == '[' { // in a list, a pair is a map of its own
			s.values++
		}
	case (c == '-' || c == ':' || c == '?') && s.blank(s.at+1):
		if c != '-' && s.key > s.parent {
			s.values++
		}
		s.at, s.values, s.parent, s.key = s.at+1, s.values+1, s.key, -1
	case c == '&' || c == '*':
		s.at++
		for s.at < len(s.text) && (isWord(s.text[s.at]) || s.text[s.at] == '-') {
			s.at++
		}
	case c == '!':
		for !s.blank(s.at) {
			s.at++
		}
	case !flow && (c == '|' || c == '>'):
		s.toLineEnd()
		s.skipIndented()
	default:
		s.plain(flow)
	}
}

func (s *yamlScanner) toLineEnd() {
	line, _, _ := strings.Cut(s.text[s.at:], "\n")
	s.at += len(line)
}

// plain takes a text without quotes.
func (s *yamlScanner) plain(flow bool) {
	for s.at++; s.at < len(s.text); s.at++ {
		switch s.text[s.at] {
		case '\n':
			if !flow {
				s.skipIndented()
				return
			}
		case ':':
			if s.blank(s.at + 1) {
				return
			}
		case '#':
			if s.blank(s.at - 1) {
				return
			}
		case ',', '?', '[', ']', '{', '}':
			if flow {
				return
			}
		}
	}
}

// skipIndented starts at the end of a line, and skips the lines that continue its text.
func (s *yamlScanner) skipIndented() {
	for s.at < len(s.text) {
		line, _, _ := strings.Cut(s.text[s.at+1:], "\n")
		if content := strings.TrimLeft(line, " "); content != "" && len(line)-len(content) <= max(s.parent, 0) {
			return
		}
		s.at += 1 + len(line)
	}
}
