package report

import "testing"

func TestRedactorKeepsAllButTheSecrets(t *testing.T) {
	redact := Redactor([]string{"hunter22", "first line\nsecond \"line\"", "true"})
	for text, want := range map[string]string{
		"a hunter22, aHVudGVyMjI= b":                         "a [redacted], [redacted]= b",
		`got "first line\nsecond \"line\""`:                  `got "[redacted]"`,
		"ready is true":                                      "ready is true",
		"join abcdef.0123456789abcdef now":                   "join [redacted] now",
		"Authorization: Bearer opaque-value":                 "Authorization: Bearer [redacted]",
		`{"password": "letmein1", "user": "pat"}`:            `{"password": "[redacted]", "user": "pat"}`,
		"via http://pat:letmein@proxy:3128":                  "via http://pat:[redacted]@proxy:3128",
		"eyJhbGciOi.eyJzdWIi.c2ln and ya29.a0-b":             "[redacted] and [redacted]",
		"key -----BEGIN EC PRIVATE KEY-----\nMHcCAQ cut off": "key [redacted]",
	} {
		if got := redact(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestOneSecretHidesNoOtherFromTheRedactor(t *testing.T) {
	redact := Redactor([]string{"password", "Bearer", "PRIVATE", "correct horse battery", "battery staple"})
	for text, want := range map[string]string{
		"password=letmein1 ok":                  "[redacted]=[redacted] ok",
		"Bearer opaque-value":                   "[redacted] [redacted]",
		"token=correct horse battery staple ok": "token=[redacted] ok",
		"-----BEGIN PRIVATE KEY-----\nMHcCAQ":   "[redacted]",
	} {
		if got := redact(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
