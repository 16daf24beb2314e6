package kubernetes

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// controllerValue is a value that a controller wrote over the manifest's, and that our writes leave in place.
type controllerValue struct {
	at    *position
	value schemas.Value
	// overridable says that the manifest's value is not a placeholder, so it is written when the user changes it.
	overridable bool
}

// filledByController reports whether a controller has overwritten a value that it is expected to: a placeholder, a
// caBundle or an autoscaled replica count. If so, it returns the manifest's value.
func (c *comparison) filledByController(at *position, sent, kept schemas.Value) (declared schemas.Value, ok bool) {
	if at.isItem() || sent == (absent{}) || kept == (absent{}) {
		return nil, false
	}
	// Our write takes over an atomic node whole. After that, only respelled shows that a controller set the value.
	inherited := at.inAtomic && len(c.respelled) > 0 &&
		schemas.Equal(c.respelled[at.pointer()], schemas.Map{"sent": sent, "kept": kept})
	if !inherited && (at.controllers == nil || at.byHand != nil || at.ours != nil && !at.inAtomic) {
		return nil, false
	}
	if secret, hidden := sent.(schemas.Secret); hidden && secret.Redacted() {
		sent = at.in(c.wanted)
	}
	// A node that is owned field by field is no placeholder: the fields that we do not declare are left alone anyway.
	isPlaceholderValue := len(at.anyManager) == 0 && isPlaceholder(at.name, sent)
	// A caBundle always gives way, since some manifests use a real but useless certificate as its placeholder.
	if ok = isPlaceholderValue || at.name == "caBundle" || c.scaled && at.pointer() == "/spec/replicas"; ok {
		c.filled = append(c.filled, controllerValue{at, kept, !isPlaceholderValue})
	}
	return sent, ok
}

// autoscaled reports whether a controller set the number of replicas, as an autoscaler does.
func autoscaled(live *liveObject) bool {
	return slices.ContainsFunc(live.managedFields(), func(entry schemas.Map) bool {
		return entry.Text("subresource") == "scale" && writerOf(entry.Text("manager")) == controller
	})
}

var placeholderText = regexp.MustCompile(`(?i)^[\s<_]*(|placeholder|(replace|change)[-_ ]?me|dummy)[\s>_]*$`)

// isPlaceholder reports whether a field's value is empty or a dummy, such as "changeme", in plain text or base64.
func isPlaceholder(name string, value schemas.Value) bool {
	if schemas.Is[schemas.Secret](value) {
		value = schemas.Reveal(value)
	}
	if !schemas.Is[schemas.String](value) {
		return isEmpty(value)
	}
	text := schemas.Text(value)
	decoded, err := base64.StdEncoding.DecodeString(text)
	if name == "caBundle" {
		return !strings.Contains(string(decoded), "-----BEGIN ")
	}
	return placeholderText.MatchString(text) || err == nil && placeholderText.Match(decoded)
}

// isEmpty reports whether a value is null, or an empty text, map or list.
func isEmpty(value schemas.Value) bool {
	switch value := value.(type) {
	case schemas.Map:
		return len(value) == 0
	case schemas.List:
		return len(value) == 0
	}
	return value == nil || value == schemas.String("")
}

// keepIn edits a body so that a write leaves the controller's value as it is.
func (f controllerValue) keepIn(body schemas.Map) {
	fields, _ := f.at.parent.in(body).(schemas.Map)
	if delete(fields, f.at.name); f.at.parent.inAtomic && fields != nil {
		fields[f.at.name] = f.value
	}
}
