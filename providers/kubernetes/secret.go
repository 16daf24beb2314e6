package kubernetes

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// tokenKey is where a bootstrap token's Secret keeps the token's secret half.
const tokenKey = "token-secret"

func isSecret(object kinds.Object) bool { return typeOf(object) == "Secret" }

func encode(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

// tokenSecret returns the secret half of a bootstrap token.
func (p *Provider) tokenSecret(ctx context.Context, version string) (string, error) {
	if p.options.ReadSecret == nil {
		return "", errors.New("there is no secret store to read the bootstrap token from")
	}
	token, err := p.options.ReadSecret(ctx, version)
	if err != nil {
		return "", fmt.Errorf("reading the bootstrap token: %w", err)
	}
	_, secret, _ := strings.Cut(strings.TrimSpace(string(token)), ".")
	if secret == "" {
		return "", fmt.Errorf("%s does not hold a bootstrap token of the form ID.SECRET", version)
	}
	return secret, nil
}

// foldStringData moves a Secret's stringData into its data. The server would do that too, but it would not record that
// we own the keys in data, so keys removed from the manifest would stay.
func foldStringData(body schemas.Map, token string) error {
	data := schemas.Map{}
	for _, name := range []string{"data", "stringData"} {
		entries, ok := body[name].(schemas.Map)
		if !ok && body[name] != nil {
			return fmt.Errorf("%s must be a map of strings", name)
		}
		for key, entry := range entries {
			if !schemas.Is[schemas.String](entry) {
				return fmt.Errorf("%s.%s must be a string; put it in quotes", name, key)
			}
			value := schemas.Text(entry)
			if name == "stringData" {
				value = encode(value)
			} else if _, err := base64.StdEncoding.DecodeString(value); err != nil {
				return fmt.Errorf("data.%s is not base64; encode it, or move it to stringData", key)
			}
			data[key] = schemas.String(value)
		}
		delete(body, name)
	}
	if token != "" {
		data[tokenKey] = schemas.String(encode(token))
	}
	if len(data) > 0 {
		body["data"] = data
	}
	return nil
}

// object compares any object. A Secret's data is compared apart from the rest, so that none of it is shown or recorded.
func (c *comparison) object(object kinds.Object, live *liveObject) schemas.Map {
	o := ownershipOf(live)
	if !isSecret(object) {
		return c.manifest(object.Manifest, live, o)
	}
	withoutData := func(object schemas.Map) schemas.Map {
		object = maps.Clone(object)
		delete(object, "data")
		delete(object, "stringData")
		return object
	}
	c.sensitive = false // NewObject hides all that must be hidden
	rest := c.manifest(withoutData(object.Manifest), &liveObject{Object: withoutData(live.Object)}, o)
	out := kinds.NewObject(rest, nil).Manifest
	for _, name := range []string{"data", "stringData"} {
		if entries, ok := object.Manifest[name]; ok {
			out[name] = nil
			if entries != nil {
				out[name] = schemas.Map{}
			}
		}
	}

	data, kept := (&position{index: -1, ownership: o}).field("data", nil), live.Object.Map("data")
	for key := range kept {
		if key == tokenKey && object.TokenVersion != "" {
			continue
		}
		at, encoded := data.field(key, kept), kept.Text(key)
		observe := func(name, value string) {
			declared := field(object.Manifest.Map(name), key)
			if isUnavailable(declared) {
				declared = field(c.wanted.Map(name), key)
			}
			if _, filled := c.filledByController(at, declared, schemas.String(encoded)); !filled {
				declared = schemas.NewSecret(schemas.String(value))
			}
			putSecret(out, name, key, declared)
		}
		sent, inData := object.Manifest.Map("data")[key]
		_, inStringData := object.Manifest.Map("stringData")[key]
		if inStringData {
			decoded, _ := base64.StdEncoding.DecodeString(encoded) // the server encoded it
			observe("stringData", string(decoded))
		}
		switch {
		case inStringData && inData: // stringData wins, so this value is never sent
			putSecret(out, "data", key, sent)
		case inData, !inStringData && at.managed():
			observe("data", encoded)
		}
	}
	return out
}

func putSecret(manifest schemas.Map, name, key string, value schemas.Value) {
	entries, ok := manifest[name].(schemas.Map)
	if !ok {
		entries = schemas.Map{}
		manifest[name] = entries
	}
	entries[key] = value
}

// checkToken makes a wrong or missing token-secret show as a difference, by adding that key to the observed manifest.
// If the stored token cannot be read, it returns only a note: an error would stop the plan that replaces a lost token.
func (p *Provider) checkToken(
	ctx context.Context, version string, live *liveObject, observed schemas.Map,
) (note string) {
	kept := live.Object.Text("data", tokenKey)
	if kept != "" {
		if strings.Contains(version, schemas.Gap) {
			return ""
		}
		secret, err := p.tokenSecret(ctx, version)
		if err != nil {
			return fmt.Sprintf("its %s was not checked: %v", tokenKey, err)
		}
		if kept == encode(secret) {
			return ""
		}
	}
	putSecret(observed, "data", tokenKey, schemas.NewSecret(schemas.String(kept)))
	return ""
}
