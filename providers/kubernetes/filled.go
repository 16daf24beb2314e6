package kubernetes

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// filling is a controller's value at a place where the manifest has one of its own, which gives way.
type filling struct {
	at    *position
	value schemas.Value
	// overridable says that the manifest's value is a real one, so that a change to it is meant to be written.
	overridable bool
}

// filledIn reports whether a controller has written over a value that was left for it, and returns that value.
func (c *comparison) filledIn(at *position, sent, kept schemas.Value) (declared schemas.Value, ok bool) {
	if at.isItem() || sent == (absent{}) || kept == (absent{}) {
		return nil, false
	}
	// A write of ours takes a whole node from its controller, and then only the record tells.
	inherited := at.whole && len(c.respelled) > 0 && schemas.Equal(c.respelled[at.pointer()], schemas.Map{"sent": sent, "kept": kept})
	if !inherited && (at.controllers == nil || at.byHand != nil || at.ours != nil && !at.whole) {
		return nil, false
	}
	if secret, hidden := sent.(schemas.Secret); hidden && secret.Redacted() {
		sent = at.in(c.wanted)
	}
	// What is owned part by part needs no room: the parts that we do not declare are others' anyway.
	room := len(at.anyones) == 0 && placeholder(at.name, sent)
	// Some manifests keep the place of a CA with a certificate that nobody has the key of.
	if ok = room || at.name == "caBundle" || c.scaled && at.pointer() == "/spec/replicas"; ok {
		c.filled = append(c.filled, filling{at, kept, !room})
	}
	return sent, ok
}

// autoscaled reports whether a controller set the number of replicas, as an autoscaler does.
func autoscaled(live *liveObject) bool {
	return slices.ContainsFunc(live.managedFields(), func(entry schemas.Map) bool {
		return entry.Text("subresource") == "scale" && writerOf(entry.Text("manager")) == controller
	})
}

var standIn = regexp.MustCompile(`(?i)^[\s<_]*(|placeholder|(replace|change)[-_ ]?me|dummy)[\s>_]*$`)

// placeholder reports whether a field's value only keeps the place for a real one.
func placeholder(name string, value schemas.Value) bool {
	if schemas.Is[schemas.Secret](value) {
		value = schemas.Reveal(value)
	}
	if !schemas.Is[schemas.String](value) {
		return blank(value)
	}
	text := schemas.Text(value)
	decoded, err := base64.StdEncoding.DecodeString(text)
	if name == "caBundle" {
		return !strings.Contains(string(decoded), "-----BEGIN ")
	}
	return standIn.MatchString(text) || err == nil && standIn.Match(decoded)
}

// blank reports whether a value is null, or an empty text, map or list.
func blank(value schemas.Value) bool {
	switch value := value.(type) {
	case schemas.Map:
		return len(value) == 0
	case schemas.List:
		return len(value) == 0
	}
	return value == nil || value == schemas.String("")
}

// keepIn edits a body so that a write leaves the controller's value as it is.
func (f filling) keepIn(body schemas.Map) {
	fields, _ := f.at.parent.in(body).(schemas.Map)
	if delete(fields, f.at.name); f.at.parent.whole && fields != nil {
		fields[f.at.name] = f.value
	}
}
