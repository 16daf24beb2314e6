package spec

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// The keys that can be rotated, as the generation block names them.
const (
	KeyCA             = "ca"
	KeyEtcdCA         = "etcd_ca"
	KeyFrontProxyCA   = "front_proxy_ca"
	KeyServiceAccount = "service_account"
	KeyEncryption     = kinds.EncryptionKey
	KeyJoin           = "join"
)

// Generations number the cluster's keys. Raising one rotates that key.
type Generations map[string]int64

// Of returns a key's generation, which starts at 1.
func (g Generations) Of(key string) int64 { return max(g[key], 1) }

func generationSchema() *schema {
	s := &schema{name: "generation", single: true, doc: "numbers to raise, each of which rotates a key"}
	for _, key := range [][2]string{
		{KeyCA, "the cluster's CA"}, {KeyEtcdCA, "etcd's CA"}, {KeyFrontProxyCA, "the front proxy's CA"},
		{KeyServiceAccount, "the key that signs service-account tokens"}, {KeyEncryption, "the key of the Secrets in etcd"},
		{KeyJoin, "the workers' join token"},
	} {
		s.attributes = append(s.attributes, attribute{name: key[0], typ: cty.Number, def: cty.NumberIntVal(1), rule: between(1, 1_000_000_000), doc: key[1]})
	}
	return s
}

func generations(plane *body) (numbers Generations) {
	for _, b := range plane.nested["generation"] {
		numbers = Generations{}
		for name := range b.fields {
			numbers[name] = b.number(name)
		}
	}
	return numbers
}
