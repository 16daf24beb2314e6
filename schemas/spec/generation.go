package spec

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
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

func generationSchema() *lang.Schema {
	s := &lang.Schema{Name: "generation", Single: true, Doc: "numbers to raise, each of which rotates a key"}
	for _, key := range [][2]string{
		{KeyCA, "the cluster's CA"}, {KeyEtcdCA, "etcd's CA"}, {KeyFrontProxyCA, "the front proxy's CA"},
		{KeyServiceAccount, "the key that signs service-account tokens"},
		{KeyEncryption, "the key of the Secrets in etcd"},
		{KeyJoin, "the workers' join token"},
	} {
		s.Attributes = append(s.Attributes, lang.Attribute{
			Name: key[0], Type: cty.Number, Default: cty.NumberIntVal(1), Rule: between(1, 1_000_000_000), Doc: key[1],
		})
	}
	return s
}

func generations(plane *lang.Block) (numbers Generations) {
	for _, b := range plane.Nested("generation") {
		numbers = Generations{}
		for _, name := range b.Schema.Settings() {
			numbers[name] = b.Int(name)
		}
	}
	return numbers
}
