package report

import (
	"encoding/base64"
	"index/suffixarray"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	redacted = "[redacted]"
	// shortestSecret keeps values such as "true" from making a log unreadable.
	shortestSecret = 5
)

// privateKey also matches a key whose end a log has cut off.
var privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\z)`)

// credential matches what is secret by its form, or by the words before it, which stay.
var credential = regexp.MustCompile(strings.Join([]string{
	`\beyJ[-\w]+\.[-\w]+\.[-\w]*`,   // a JSON web token
	`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`, // a token of kubeadm
	`\bya29\.[-\w.=]+`,              // of Google
	`LS0tLS1CRUdJTi[\w+/=]+`,        // PEM in base64
	`(://[^/\s:@]+:)[^/\s@]+(@)`,    // a password in a URL
	`((?i:\bbearer +|(?:password|passwd|token|secret|api[-_]?key)(?:=|\\?": ?)\\?"?))[^\s"'\\,]{6,}`,
}, "|"))

// Redactor returns a function that takes credentials out of a text, and with them each of the known secrets: as it is,
// quoted, in base64, and line by line.
func Redactor(secrets []string) func(string) string {
	var forms []string
	for _, secret := range slices.Compact(slices.Sorted(slices.Values(secrets))) {
		if len(secret) < shortestSecret {
			continue
		}
		quoted, encoded := strconv.Quote(secret), base64.RawStdEncoding.EncodeToString([]byte(secret))
		for _, form := range append(strings.Split(secret, "\n"), quoted[1:len(quoted)-1], encoded) {
			if form = strings.TrimSpace(form); len(form) >= shortestSecret {
				forms = append(forms, form)
			}
		}
	}
	forms = slices.Compact(slices.Sorted(slices.Values(forms)))
	return func(text string) string {
		// All are looked for in the text as it was, since taking out one could hide another from its pattern.
		spans := privateKey.FindAllStringIndex(text, -1)
		for _, m := range credential.FindAllStringSubmatchIndex(text, -1) {
			start, end := max(m[0], m[3], m[7]), m[1] // without the groups
			if m[4] >= 0 {
				end = m[4]
			}
			spans = append(spans, []int{start, end})
		}
		index := suffixarray.New([]byte(text))
		for _, form := range forms {
			for _, start := range index.Lookup([]byte(form), -1) {
				spans = append(spans, []int{start, start + len(form)})
			}
		}
		return blank(text, spans)
	}
}

// blank replaces parts of a text, each given as its start and end. Those that overlap become one.
func blank(text string, spans [][]int) string {
	slices.SortFunc(spans, slices.Compare)
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span[0] >= done {
			out.WriteString(text[done:span[0]] + redacted)
		}
		done = max(done, span[1])
	}
	return out.String() + text[done:]
}
