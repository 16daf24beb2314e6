package kubernetes

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/slipway-dev/slipway/schemas"
)

// A secret shorter than this occurs inside other words by chance, so it is scrubbed only where it is a whole word.
const minDistinctLength = 6

// scrubber removes secrets from the messages of servers, webhooks and controllers.
type scrubber struct {
	spellings []string // the longest first
	// public are the object's names. A Secret's labels often repeat them, which does not make them secret.
	public []string
}

// learn adds the secrets in a value, in each form that a message may quote them: plain, base64, escaped, or line by
// line.
func (s *scrubber) learn(v schemas.Value) {
	schemas.AnyLeaf(v, func(leaf schemas.Value) bool {
		if secret, ok := leaf.(schemas.Secret); ok && !secret.Redacted() {
			schemas.AnyLeaf(schemas.Reveal(secret), func(leaf schemas.Value) bool {
				if leaf != nil {
					s.add(fmt.Sprint(leaf))
				}
				return false
			})
		}
		return false
	})
	slices.SortFunc(s.spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.spellings = slices.Compact(s.spellings)
}

func (s *scrubber) add(secret string) {
	inName := func(name string) bool { return strings.Contains("-"+name+"-", "-"+secret+"-") }
	if secret == "" || slices.ContainsFunc(s.public, inName) {
		return
	}
	forms := []string{secret, encode(secret)}
	if decoded, err := base64.StdEncoding.DecodeString(secret); err == nil && len(decoded) > 0 {
		forms = append(forms, string(decoded))
	}
	for _, form := range forms {
		goQuoted := strconv.Quote(form)
		jsonQuoted, _ := json.Marshal(form) // a string can always be encoded
		s.spellings = append(s.spellings, form, goQuoted[1:len(goQuoted)-1], string(jsonQuoted[1:len(jsonQuoted)-1]))
		for line := range strings.Lines(form) {
			if line = strings.TrimSpace(line); len(line) >= minDistinctLength {
				s.spellings = append(s.spellings, line)
			}
		}
	}
}

func (s *scrubber) text(message string) string {
	var out strings.Builder
	for i := 0; i < len(message); {
		found := slices.IndexFunc(s.spellings, func(secret string) bool {
			return strings.HasPrefix(message[i:], secret) &&
				(len(secret) >= minDistinctLength || standsAlone(message, i, i+len(secret)))
		})
		if found < 0 {
			out.WriteByte(message[i])
			i++
			continue
		}
		fmt.Fprint(&out, schemas.Secret{})
		i += len(s.spellings[found])
	}
	return out.String()
}

func standsAlone(message string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(message[:start])
	after, _ := utf8.DecodeRuneInString(message[end:])
	return !unicode.In(before, unicode.Letter, unicode.Digit) && !unicode.In(after, unicode.Letter, unicode.Digit)
}

// error scrubs an error. If it quotes a secret, the result does not wrap it, so that Unwrap cannot reveal the secret.
func (s *scrubber) error(err error) error {
	if err == nil {
		return nil
	}
	if scrubbed := s.text(err.Error()); scrubbed != err.Error() {
		return errors.New(scrubbed)
	}
	return err
}

// foundIn reports whether a value quotes a secret. Short secrets count only if likely is set.
func (s *scrubber) foundIn(v schemas.Value, likely bool) bool {
	return schemas.AnyLeaf(v, func(leaf schemas.Value) bool {
		value := fmt.Sprint(leaf)
		if likely {
			return s.text(value) != value
		}
		return slices.ContainsFunc(s.spellings, func(secret string) bool {
			return len(secret) >= minDistinctLength && strings.Contains(value, secret)
		})
	})
}
