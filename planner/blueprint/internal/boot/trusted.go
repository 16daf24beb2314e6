package boot

import (
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas/spec"
)

// TrustedKey is one generation of a key, as a control-plane machine's metadata names it: by its secret version, or by
// its public half.
type TrustedKey struct {
	Version, PEM string
	// Generation is 0 if the metadata does not say.
	Generation int64
}

var cipherName = regexp.MustCompile(`name: key(\d+)`)

// TrustedKeys reads back what ControlPlaneMetadata wrote. For each key that rotates in phases, it returns the trusted
// generations, with the one in use first.
func TrustedKeys(metadata map[string]string) map[string][]TrustedKey {
	env := map[string]string{}
	for line := range strings.Lines(metadata["kube-env"]) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		env[name] = strings.Trim(value, "'")
	}
	bundles := map[string]string{spec.KeyServiceAccount: metadata["file-token-keys"]}
	for name, envName := range map[string]string{
		spec.KeyCA: "CA_CERT", spec.KeyEtcdCA: "ETCD_CA_CERT", spec.KeyFrontProxyCA: "FRONT_PROXY_CA_CERT",
	} {
		bundle, _ := base64.StdEncoding.DecodeString(env[envName]) // invalid base64 gives no key
		bundles[name] = string(bundle)
	}
	rings := map[string][]TrustedKey{}
	for name, bundle := range bundles {
		for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
			rings[name] = append(rings[name], TrustedKey{PEM: string(pem.EncodeToMemory(block))})
		}
	}
	names := cipherName.FindAllStringSubmatch(metadata["file-encryption"], -1)
	for i, version := range strings.Fields(env["ENCRYPTION_KEY_SECRET"] + " " + env["OTHER_ENCRYPTION_KEY_SECRETS"]) {
		key := TrustedKey{Version: version}
		if i < len(names) {
			key.Generation, _ = strconv.ParseInt(names[i][1], 10, 64) // it is all digits
		}
		rings[spec.KeyEncryption] = append(rings[spec.KeyEncryption], key)
	}
	return rings
}
