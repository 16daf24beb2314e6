package report

import (
	"cmp"
	"encoding/base64"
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
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		pairs = append(pairs, form, redacted)
	}
	known := strings.NewReplacer(pairs...)
	return func(text string) string {
		// Keys come first, since a known secret may have a line that marks a key's start.
		text = known.Replace(privateKey.ReplaceAllString(text, redacted))
		return credential.ReplaceAllString(text, "${1}${3}"+redacted+"${2}")
	}
}
