package schemas

// Secret hides a value from every printer and encoder. The zero Secret is redacted: it was read back from state,
// which records only that there was a value.
type Secret struct{ reveal func() Value }

// NewSecret hides a value.
func NewSecret(v Value) Secret {
	v = Reveal(v)
	return Secret{func() Value { return v }}
}

// Redacted reports whether the hidden value is missing.
func (s Secret) Redacted() bool { return s.reveal == nil }

// HasSecret reports whether part of a tree is secret.
func HasSecret(v Value) bool { return AnyLeaf(v, Is[Secret]) }

// Reveal returns a copy of a tree with its secrets in the clear. A redacted one stays as it is.
func Reveal(v Value) Value {
	return MapLeaves(v, func(leaf Value) Value {
		if secret, ok := leaf.(Secret); ok && !secret.Redacted() {
			return secret.reveal()
		}
		return leaf
	})
}
