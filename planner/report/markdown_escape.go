package report

import (
	"html"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Backslashes are not enough in a pull request, since GitHub and GitLab look for mentions, references and links in the
// rendered text. They leave code spans alone, so everything but a plain word is put in one.

var (
	backtickRun = regexp.MustCompile("`+")
	plainWord   = regexp.MustCompile(`^(?:[A-Za-z]+(?:['-][A-Za-z]+)*|[0-9]{1,6})[,.:;]?$`)
)

// maxNameBytes is how much of a comment one name or sentence may take.
const maxNameBytes = 400

func clipped(text string) string {
	if text = oneLine(text); len(text) <= maxNameBytes {
		return text
	}
	end := maxNameBytes
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "..."
}

// fenceFor returns a run of backticks that is longer than any in the text, and no shorter than least.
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
	for i, quoteIfNeeded := range words {
		if !plainWord.MatchString(quoteIfNeeded) {
			name := strings.TrimSuffix(quoteIfNeeded, ",")
			words[i] = asCode(name) + quoteIfNeeded[len(name):]
		}
	}
	return strings.Join(words, " ")
}

// inGutter moves a line's mark to the first column. It recognises a mark by its colour, so that no value can pass for
// one.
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

// foldedDiff renders a diff that is collapsed under a summary, which is HTML.
func foldedDiff(summary, diff string) string {
	fence := fenceFor(diff, 3)
	return "<details><summary>" + summary + "</summary>\n\n" + fence + "diff\n" + diff + fence + "\n\n</details>\n\n"
}
