package schemas

import (
	"encoding/json"
	"fmt"
)

// What is printed for a value that cannot be shown. A user's own string may read the same, so only printers and the
// codecs of state and saved plans may use these. All other code tests a value's type.
const (
	SecretText  = "(sensitive value)"
	UnknownText = "(known after apply)"
)

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte(SecretText)) }

// MarshalJSON implements json.Marshaler.
func (Secret) MarshalJSON() ([]byte, error) { return json.Marshal(SecretText) }

func (u Unknown) String() string { return u.join(UnknownText) }

// MarshalJSON implements json.Marshaler.
func (u Unknown) MarshalJSON() ([]byte, error) { return json.Marshal(u.String()) }
