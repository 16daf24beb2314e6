package report

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A block may be indented, as in YAML, or have its newlines escaped, as in JSON. Nothing but base64 may stand
// between its first and last lines, or it could hide a script's commands from a reviewer.
const pemBreak = `(?:\r?\n|\\n)[ \t]*`

var (
	pemBlock = regexp.MustCompile(
		`-----BEGIN ([A-Z0-9 ]+)-----((?:` + pemBreak + `[A-Za-z0-9+/=]+)+)` + pemBreak + `-----END [A-Z0-9 ]+-----`)
	pemBreaks  = regexp.MustCompile(pemBreak)
	encodedPEM = regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*`) // "-----BEGIN " in base64
)

// abbreviate replaces each PEM block with a description, and likewise base64 that holds only PEM blocks.
func abbreviate(text string) string {
	text = pemBlock.ReplaceAllStringFunc(text, func(block string) string {
		if description, ok := describePEM(block); ok {
			return "(" + description + ")"
		}
		return block
	})
	return encodedPEM.ReplaceAllStringFunc(text, func(encoded string) string {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			if description, ok := describePEM(string(decoded)); ok {
				return "(base64 of " + description + ")"
			}
		}
		return encoded
	})
}

// describePEM describes a text that is all PEM blocks.
func describePEM(text string) (string, bool) {
	blocks := pemBlock.FindAllStringSubmatch(text, -1)
	if blocks == nil || strings.TrimSpace(pemBlock.ReplaceAllString(text, "")) != "" {
		return "", false
	}
	var descriptions []string
	for _, block := range blocks {
		der, err := base64.StdEncoding.DecodeString(pemBreaks.ReplaceAllString(block[2], ""))
		if err != nil {
			return "", false
		}
		description := strings.ToLower(block[1])
		if cert, err := x509.ParseCertificate(der); err == nil {
			description += " " + describeCertificate(cert)
		}
		digest := sha256.Sum256(der)
		descriptions = append(descriptions, fmt.Sprintf("%s, sha256 %x", description, digest[:8]))
	}
	return oneLine(strings.Join(descriptions, "; ")), true
}

func describeCertificate(cert *x509.Certificate) string {
	names := cert.DNSNames
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	return joinPhrases(cert.Subject.String(), prefixed("for ", strings.Join(names, " ")),
		"expires "+cert.NotAfter.UTC().Format(time.DateOnly))
}
