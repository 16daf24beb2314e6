package convert

import (
	"regexp"
	"slices"
	"strings"
)

const notCopied = "it may hold a secret, so it is not copied"

var (
	// secretName is for variables, flags and keys alike.
	secretName = regexp.MustCompile(`(?i)passw|passphrase|token|secret|credential|apikey|encryption.provider|` +
		`(^|[-_./])(keys?|pass|pwd|auth|authorization)($|[-_.])`)
	// secretShape finds private keys, in base64 too, URLs with a user or a query, and tokens that can be told by their form.
	secretShape = regexp.MustCompile(`PRIVATE KEY|LS0tLS1CRUdJTi|://[^/\s]*@|://\S*\?|^[^/\s:]+:[^/\s]+@|` +
		`(?i:(passw(or)?d|token|secret|api.?key|authorization)["']?\s*[=:]\s*\S|\bbearer\s+\S{8})|` +
		`\beyJ[-\w]{10,}\.|\bAIza[-\w]{30}|\bya29\.|\bgh[opsu]_\w{20}|\bAKIA[A-Z0-9]{16}|^[a-z0-9]{6}\.[a-z0-9]{16}$`)
	// plainValue is a switch or a length of time, which is no secret under any name.
	plainValue = regexp.MustCompile(`^(?i:true|false|(\d{1,5}[hms])+)$`)
)

func isSecret(name, value string) bool {
	return value != "" && secretName.MatchString(name) && !plainValue.MatchString(value)
}

// hole stands where a secret was. No input holds it.
const hole = "\x00"

// redacted takes other variables' secrets out of a value before it is split, since a piece of one would not be recognised.
// A short secret may be a plain word, so it counts only where the variable refers to it.
func (e *environment) redacted(v *variable) string {
	const telling = 8
	text := v.text
	for _, secret := range slices.SortedFunc(slices.Values(e.secrets), func(a, b string) int { return len(b) - len(a) }) {
		if len(secret) >= telling || slices.Contains(v.secrets, secret) {
			text = strings.ReplaceAll(text, secret, hole)
		}
	}
	return text
}

func holdsSecret(text string) bool {
	return strings.Contains(text, hole) || secretShape.MatchString(text)
}
