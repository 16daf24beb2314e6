package report

import (
	"html"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Escaping is not enough in a pull request, which finds mentions, references and links in the rendered text. So
// whatever is not a plain word is put in code, which it leaves alone.

var (
	backtickRun = regexp.MustCompile("`+")
	plainWord   = regexp.MustCompile(`^(?:[A-Za-z]+(?:['-][A-Za-z]+)*|[0-9]{1,6})[,.:;]?$`)
)

// longestName bounds what one name or sentence may take of a comment.
const longestName = 400

func clipped(text string) string {
	if text = oneLine(text); len(text) <= longestName {
		return text
	}
	end := longestName
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "..."
}

// fenceFor returns more backticks than text has in a row, and at least that many.
func fenceFor(text string, least int) string {
	for _, run := range backtickRun.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// asCode renders text as one code span.
func asCode(text string) string {
	text = clipped(text)
	fence := fenceFor(text, 1)
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// asHTMLCode is asCode for the inside of an HTML element, where Markdown is not read.
func asHTMLCode(text string) string { return "<code>" + html.EscapeString(clipped(text)) + "</code>" }

// asProse renders a sentence that may hold names. It must not start a line.
func asProse(sentence string) string {
	words := strings.Fields(clipped(sentence))
	for i, word := range words {
		if !plainWord.MatchString(word) {
			name := strings.TrimSuffix(word, ",")
			words[i] = asCode(name) + word[len(name):]
		}
	}
	return strings.Join(words, " ")
}

// inGutter returns a line with its mark first. A mark is known by its colour, so that no value can pass for one.
func inGutter(indent int, spans []span) (int, []span) {
	if len(spans) == 0 || spans[0].color != red && spans[0].color != green && spans[0].color != yellow {
		return indent, spans
	}
	mark, rest, _ := strings.Cut(spans[0].text, " ")
	if mark != "+" && mark != "-" && mark != "~" {
		return indent, spans
	}
	gap := strings.Repeat(" ", indent+len(spans[0].text)-len(rest)-1)
	return 0, append([]span{plain.of(strings.Replace(mark, "~", "!", 1) + gap + rest)}, spans[1:]...)
}

// foldedDiff renders a diff that the reader opens. The summary is HTML.
func foldedDiff(summary, diff string) string {
	fence := fenceFor(diff, 3)
	return "<details><summary>" + summary + "</summary>\n\n" + fence + "diff\n" + diff + fence + "\n\n</details>\n\n"
}
