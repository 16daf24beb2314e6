package helm

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// seed is what a stand-in is made from: the digit 1 or 2, and letters that belong to that digit and the call.
type seed struct{ digit, letters string }

// seedOf tells an install from an upgrade, since the second can look up what the first made.
func seedOf(standIn int, install bool, call Call, signature string) seed {
	sum, letters := sha256.Sum256(fmt.Append(nil, install, call, signature)), []byte{}
	for _, b := range sum { // the two digits share no letter
		letters = append(letters, 'a'+b%13+byte(13*(standIn-1)))
	}
	return seed{strconv.Itoa(standIn), string(letters)}
}

func (s seed) text(length int) string {
	return strings.Repeat(s.letters, length/len(s.letters)+1)[:length]
}

func (s seed) digits(length int) string {
	return strings.Map(func(r rune) rune { return '0' + (r-'a')%13%5 + (r-'a')/13*5 }, s.text(length))
}

// standIns has each such function, with an invented result that has the form of a real one.
var standIns = map[string]func(s seed, args []any) any{
	"randAlpha": letters, "randAlphaNum": letters, "randAscii": letters,
	"randNumeric": func(s seed, args []any) any { return s.digits(args[0].(int)) },
	"randBytes": func(s seed, args []any) any {
		return base64.StdEncoding.EncodeToString([]byte(s.text(args[0].(int))))
	},
	"randInt": func(s seed, args []any) any {
		return map[string]int{"1": args[0].(int), "2": args[1].(int) - 1}[s.digit]
	},
	"uuidv4":  func(s seed, _ []any) any { return "aaaaaaaa-aaaa-4aaa-aaaa-" + s.digits(12) },
	"shuffle": func(s seed, args []any) any { return s.text(len(args[0].(string))) },
	"bcrypt":  word, "htpasswd": word, "encryptAES": word, "ago": word, "genPrivateKey": word,
	"genCA": pair, "genCAWithKey": pair, "genSelfSignedCert": pair, "genSelfSignedCertWithKey": pair,
	"genSignedCert": pair, "genSignedCertWithKey": pair,
	"now": func(s seed, _ []any) any {
		n, _ := strconv.Atoi(s.digit)
		return time.Date(2000+n, time.Month(n), n, n, n, n, n, time.UTC)
	},
}

func letters(s seed, args []any) any { return s.text(args[0].(int)) }
func word(s seed, _ []any) any       { return s.letters }
func pair(s seed, _ []any) any       { return certificate{s.letters + "cert", s.letters + "key"} }

// traceOf returns the text by which a stand-in can be found in the output, or "".
func traceOf(standIn any) string {
	if made, ok := standIn.(certificate); ok {
		return strings.TrimSuffix(made.Cert, "cert")
	}
	text, _ := standIn.(string)
	return text
}
