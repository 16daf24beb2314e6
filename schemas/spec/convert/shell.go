package convert

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	runsCommand = "its value comes from a command, and nothing is run"
	conditional = "it is set in a condition, a loop or a function, and nothing is run"
	unquoted    = "it is part of a command; if all of that is its value, put it in quotes"
	computed    = "its value is computed, and nothing is run"
	// maxExpanded limits the bytes that references expand to, since a file could double a value on every line.
	maxExpanded = 4 << 20
)

func (e *environment) readShell(file, text string) error {
	script, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		if at := (syntax.ParseError{}); errors.As(err, &at) {
			file = fmt.Sprintf("%s:%d:%d", file, at.Pos.Line(), at.Pos.Col())
		}
		return fmt.Errorf("%s: this is not shell syntax: write NAME=VALUE, "+
			"with quotes around a value that holds spaces or punctuation", file)
	}
	for _, statement := range script.Stmts {
		e.statement(statement, fmt.Sprintf("%s:%d", file, statement.Pos().Line()))
	}
	return nil
}

func (e *environment) statement(s *syntax.Stmt, place string) {
	var assigns []*syntax.Assign
	understood, why := len(s.Redirs) == 0 && !s.Background, unquoted
	switch command := s.Cmd.(type) {
	case *syntax.DeclClause:
		assigns = command.Args
		// A word after a value is most likely the rest of it.
		first := slices.IndexFunc(assigns, func(a *syntax.Assign) bool { return !a.Naked })
		understood = understood &&
			(first < 0 || !slices.ContainsFunc(assigns[first:], func(a *syntax.Assign) bool { return a.Name == nil }))
		if slices.ContainsFunc(assigns, hidesName) {
			e.skip(place,
				"a word of it is not understood, and nothing is run; write NAME=VALUE, with no quotes around the name")
		}
	case *syntax.CallExpr:
		assigns = command.Assigns
		startsKubeUp := slices.ContainsFunc(command.Args, func(w *syntax.Word) bool {
			return strings.HasSuffix(w.Lit(), "kube-up.sh")
		})
		if len(assigns) == 0 && e.builtin(command.Args, place) {
			return
		}
		understood = len(assigns) > 0 && (startsKubeUp || understood && len(command.Args) == 0)
	default:
		understood, why = false, conditional
	}
	if understood {
		for _, a := range assigns {
			if !a.Naked {
				e.assignment(a, place)
			}
		}
		return
	}
	before := e.count
	syntax.Walk(s, func(node syntax.Node) bool {
		if a, ok := node.(*syntax.Assign); ok && !a.Naked {
			e.assign(variable{name: a.Name.Value, place: place, unknown: why})
		} else if p, ok := node.(*syntax.ParamExp); ok && assignsDefault(p) {
			e.assign(variable{name: p.Param.Value, place: place, unknown: why})
		}
		return true
	})
	if e.count == before {
		e.skip(place, "this is a command, and nothing is run; name a sourced file to convert too")
	}
}

// skip reports a line by its place alone, since it may hold a secret.
func (e *environment) skip(place, why string) {
	e.count++
	e.commands = append(e.commands, omission{e.count, place, why})
}

// hidesName reports whether an argument of export, such as "A=1" or $(cat file), shows its name only when it is run. It
// is false for an option.
func hidesName(a *syntax.Assign) bool {
	return a.Name == nil && !strings.HasPrefix(a.Value.Lit(), "-")
}

func assignsDefault(p *syntax.ParamExp) bool {
	return p.Param != nil && p.Exp != nil && (p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull)
}

// builtin interprets the commands that only affect variables, and reports whether this is one.
func (e *environment) builtin(words []*syntax.Word, place string) bool {
	if len(words) == 0 {
		return false
	}
	switch words[0].Lit() {
	case "set":
	case "unset":
		for _, word := range words[1:] {
			delete(e.variables, word.Lit())
		}
	case ":": // as in : "${NAME:=default}"
		for _, word := range words[1:] {
			e.expand(word, place)
		}
	default:
		return false
	}
	return true
}

func (e *environment) assignment(a *syntax.Assign, place string) {
	var v variable
	if a.Array != nil || a.Index != nil {
		v.unknown = "it is an array"
	} else if a.Value != nil {
		v = e.expand(a.Value, place)
	}
	if old := e.variables[a.Name.Value]; a.Append && old != nil {
		v.text, v.unknown = old.text+v.text, cmp.Or(old.unknown, v.unknown)
		v.secrets = slices.Concat(old.secrets, v.secrets)
	}
	v.name, v.place = a.Name.Value, place
	e.assign(v)
}

// expand computes a word's value from the earlier variables only.
func (e *environment) expand(word *syntax.Word, place string) (v variable) {
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			v.unknown = runsCommand
			return false
		case *syntax.ArithmExp:
			v.unknown = computed
		case *syntax.ParamExp:
			return e.reference(node, &v, place)
		}
		return true
	})
	if v.unknown != "" {
		return v
	}
	tooLong := false
	text, err := expand.Literal(&expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			known := e.variables[name]
			if known == nil {
				return ""
			}
			if e.expanded += len(known.text); e.expanded > maxExpanded {
				tooLong = true
				return ""
			}
			return known.text
		}),
		// These are reached only in a default that is not used.
		CmdSubst:  func(io.Writer, *syntax.CmdSubst) error { return nil },
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil },
	}, unescaped(word))
	switch {
	case err != nil:
		v.unknown = "its value cannot be worked out"
	case tooLong:
		v.unknown = "its value is too long"
	default:
		v.text = text
	}
	return v
}

var escape = regexp.MustCompile(`\\(.)`)

// unescaped removes the backslashes from a word's unquoted parts, which the library leaves in. It also keeps ~ from
// being expanded.
func unescaped(word *syntax.Word) *syntax.Word {
	parts := slices.Clone(word.Parts)
	for i, part := range parts {
		if literal, ok := part.(*syntax.Lit); ok {
			parts[i] = &syntax.SglQuoted{Value: escape.ReplaceAllString(literal.Value, "$1")}
		}
	}
	return &syntax.Word{Parts: parts}
}

// reference notes in v what a ${...} depends on, and reports whether the words inside it are used.
func (e *environment) reference(p *syntax.ParamExp, v *variable, place string) bool {
	if p.Param == nil || p.Excl || p.Index != nil || p.Slice != nil || p.Repl != nil {
		v.unknown = computed
		return false
	}
	known := e.variables[p.Param.Value]
	if known != nil {
		v.secrets = append(v.secrets, known.secrets...)
		switch {
		case known.unknown != "":
			v.unknown = "it refers to " + known.label() + ", whose value is not known"
		case len(known.secrets) > 0 && p.Exp != nil && p.Exp.Op > syntax.AssignUnsetOrNull:
			v.unknown = notCopied // a part of a secret would not be recognised
		}
	}
	empty := known == nil || known.text == "" && known.unknown == ""
	if assignsDefault(p) {
		if empty && p.Exp.Word != nil {
			assigned := e.expand(p.Exp.Word, place)
			assigned.name, assigned.place = p.Param.Value, place
			e.assign(assigned)
		}
		p.Exp.Op = syntax.DefaultUnsetOrNull
	}
	if p.Exp != nil {
		switch p.Exp.Op {
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull:
			if known != nil && p.Exp.Op == syntax.DefaultUnset && empty {
				p.Exp.Word = nil // the library treats an empty value as unset
			}
			return empty
		case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
			return !empty
		}
	}
	if known == nil {
		// The name is not shown: after an unquoted $, it is the rest of a password.
		v.unknown = "it refers to a variable that the input does not set"
	}
	return true
}
