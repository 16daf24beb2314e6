package convert

import (
	"regexp"
	"slices"
	"strings"
)

const notCopied = "it may hold a secret, so it is not copied"

var (
	// secretName matches the name of a variable, a flag or a key that may hold a secret.
	secretName = regexp.MustCompile(`(?i)passw|passphrase|token|secret|credential|apikey|encryption.provider|` +
		`(^|[-_./])(keys?|pass|pwd|auth|authorization)($|[-_.])`)
	// secretShape matches private keys, also in base64, URLs with a user or a query, and tokens of well-known forms.
	secretShape = regexp.MustCompile(`PRIVATE KEY|LS0tLS1CRUdJTi|://[^/\s]*@|://\S*\?|^[^/\s:]+:[^/\s]+@|` +
		`(?i:(passw(or)?d|token|secret|api.?key|authorization)["']?\s*[=:]\s*\S|\bbearer\s+\S{8})|` +
		`\beyJ[-\w]{10,}\.|\bAIza[-\w]{30}|\bya29\.|\bgh[opsu]_\w{20}|\bAKIA[A-Z0-9]{16}|^[a-z0-9]{6}\.[a-z0-9]{16}$`)
	// plainValue is a switch or a length of time, which is no secret under any name.
	plainValue = regexp.MustCompile(`^(?i:true|false|(\d{1,5}[hms])+)$`)
)

func isSecret(name, value string) bool {
	return value != "" && secretName.MatchString(name) && !plainValue.MatchString(value)
}

// redactedMark replaces a secret. An input that holds it is treated as a secret too.
const redactedMark = "\x00"

// redacted removes other variables' secrets from a value before it is split, since a piece of one would not be
// recognised. A short secret may be a plain word, so it counts only where the variable refers to it.
func (e *environment) redacted(v *variable) string {
	const longEnough = 8
	text := v.text
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, secret := range slices.SortedFunc(slices.Values(e.secrets), longestFirst) {
		if len(secret) >= longEnough || slices.Contains(v.secrets, secret) {
			text = strings.ReplaceAll(text, secret, redactedMark)
		}
	}
	return text
}

func holdsSecret(text string) bool {
	return strings.Contains(text, redactedMark) || secretShape.MatchString(text)
}
