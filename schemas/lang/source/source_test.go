package source

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// FuzzText checks that a text is the same however it is saved.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "a\nb", "é 世界 😀\n", "\xff\xfea\x00", "\xfe\xff\xd8\x00", "caf\xe9", "\ufffd"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want, err := Text(data)
		if err != nil || strings.ContainsAny(want, "\r\ufeff") {
			return
		}
		windows := strings.ReplaceAll(want, "\n", "\r\n")
		// It is valid.
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String("\ufeff" + windows)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String("\ufeff" + windows)
		for _, saved := range []string{windows, "\ufeff" + want, little, big} {
			if got, err := Text([]byte(saved)); err != nil || got != want {
				t.Errorf("%q is read as %q (%v)", saved, got, err)
			}
		}
	})
}

func TestText(t *testing.T) {
	for stored, want := range map[string]string{
		"":                       "",
		"a":                      "a",
		"a\r\nb\rc":              "a\nb\rc",
		"a\rb":                   "a\nb",
		"a\x00":                  "a\x00",
		"\ufeffé":                "é",
		"\xff\xfea\x00":          "a",
		"\xff\xfe":               "",
		"\xfe\xff\xd8\x00\x00a":  "\ufffda",
		"caf\xe9":                "refused",
		"\ufeffcaf\xe9 and more": "refused",
	} {
		got, err := Text([]byte(stored))
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", stored, got, want)
		}
	}
}
