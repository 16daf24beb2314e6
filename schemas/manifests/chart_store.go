package manifests

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/manifests/internal/helm"
)

// store is what a release keeps in a Secret of its own. Users' clusters hold it, so its form must not change.
type store struct {
	// Generated holds the result of each call for a random value, a key or the time. One that the chart no longer makes
	// stays, since a subchart that is turned on again may find its old data.
	Generated map[string]string `json:"generated,omitempty"`
	// Adopted holds the fields that Helm generated before the release was imported, by object and path.
	Adopted map[string]adoptedField `json:"adopted,omitempty"`
}

type adoptedField struct {
	Value string `json:"value"`
	// Recipe is a digest of the field with stand-ins in it. It is empty once the chart has made the fields anew.
	Recipe string `json:"recipe,omitempty"`
}

// completeStore puts the adopted fields into a render, and gives it the store that it needs.
func (r *renderings) completeStore(v variant, known map[string]string, out *rendered) error {
	s := store{Generated: map[string]string{}, Adopted: maps.Clone(r.store.Adopted)}
	maps.Copy(s.Generated, r.store.Generated)
	maps.Copy(s.Generated, out.Drawn)
	out.regenerates = out.Fresh
	if len(s.Adopted) > 0 && !v.standIns && !v.install {
		other, err := r.get(variant{standIns: true}, known)
		if err != nil {
			return err
		}
		// A key and its certificate must match, so the fields stay together or go together.
		fields, stay := r.fieldsOf(other.docs), true
		for key, field := range s.Adopted {
			text, exists := fields[key]
			switch {
			case !exists || field.Recipe == sum([]byte(text)):
			case field.Recipe != "" && strings.Contains(key, " annotations "): // a checksum may cover labels too
				delete(s.Adopted, key)
			default:
				stay = false
			}
		}
		for key, field := range s.Adopted {
			if !stay && field.Recipe != "" {
				s.Adopted[key], out.regenerates = adoptedField{Value: field.Value}, true
			}
		}
		for i, doc := range out.docs {
			if stay {
				out.docs[i] = r.withFields(doc, s.Adopted)
			}
		}
	}
	data, _ := json.Marshal(s) // it is only text
	if v.standIns {
		data = []byte("stand-in")
	}
	out.store = kinds.StoreSecret(r.namespace, r.release, data)
	return nil
}

// identityOf ignores the API group, and takes an object without a namespace to be in the release's.
func (r *renderings) identityOf(doc schemas.Value) kinds.Identity {
	object, _ := doc.(schemas.Map)
	identity := kinds.Object{Manifest: object}.Identity()
	if identity.Namespace = cmp.Or(identity.Namespace, r.namespace); identity.ClusterWide() {
		identity.Namespace = ""
	}
	identity.Group = ""
	return identity
}

// mapTexts copies a document with each text replaced. The key says where the text is in the release.
func (r *renderings) mapTexts(doc schemas.Value, replace func(key, text string) string) schemas.Value {
	var walk func(key string, tree schemas.Value) schemas.Value
	walk = func(key string, tree schemas.Value) schemas.Value {
		if text, ok := tree.(schemas.String); ok {
			return schemas.String(replace(key, string(text)))
		}
		return mapChildren(tree, func(at step, child schemas.Value) schemas.Value {
			return walk(key+" "+cmp.Or(at.key, fmt.Sprint(at.index)), child)
		})
	}
	return walk(r.identityOf(doc).Key(), doc)
}

func (r *renderings) fieldsOf(docs schemas.List) map[string]string {
	fields := map[string]string{}
	for _, doc := range docs {
		r.mapTexts(doc, func(key, text string) string {
			fields[key] = text
			return text
		})
	}
	return fields
}

func (r *renderings) withFields(doc schemas.Value, adopted map[string]adoptedField) schemas.Value {
	return r.mapTexts(doc, func(key, text string) string { return cmp.Or(adopted[key].Value, text) })
}

// find returns an object of a render as the API server would have it, or nil. Unless the render has stand-ins, that
// has the fields that were adopted, and a Secret has the data that it has in the cluster.
func (r *renderings) find(in *rendered, wanted kinds.Identity, actual bool) schemas.Map {
	i := slices.IndexFunc(in.docs, func(doc schemas.Value) bool { return r.identityOf(doc) == wanted })
	if i < 0 {
		return nil
	}
	doc := in.docs[i]
	if actual {
		doc = r.withFields(doc, r.store.Adopted)
	}
	object := maps.Clone(doc.(schemas.Map))
	if wanted.Kind == "Secret" {
		data := dataOf(object)
		for key := range data {
			if live := r.Secrets[wanted][key]; actual && live != nil {
				data[key] = live
			}
		}
		object["data"] = data
		delete(object, "stringData")
	}
	return object
}

// dataOf returns all of a Secret's values, in base64.
func dataOf(secret schemas.Map) schemas.Map {
	data := schemas.Map{}
	maps.Copy(data, secret.Map("data"))
	for key, text := range secret.Map("stringData") {
		data[key] = schemas.String(base64.StdEncoding.EncodeToString([]byte(schemas.Text(text))))
	}
	return data
}

// fieldsOfCalls finds the stand-ins of a render in its Secrets.
func (r *renderings) fieldsOfCalls(of *rendered) map[helm.Call][]string {
	const shortest = 6 // a shorter one could be there by chance
	fields := map[helm.Call][]string{}
	for _, doc := range of.docs {
		identity := r.identityOf(doc)
		if identity.Kind != "Secret" {
			continue
		}
		for key, value := range dataOf(doc.(schemas.Map)) {
			text, _ := base64.StdEncoding.DecodeString(schemas.Text(value)) // the plan's checks report an error
			found := map[int]helm.Call{}
			for call, trace := range of.Traces {
				at := max(bytes.Index(text, []byte(trace)),
					bytes.Index(text, base64.StdEncoding.AppendEncode(nil, []byte(trace))))
				if at >= 0 && len(trace) >= shortest {
					found[at] = call
				}
			}
			for i, at := range slices.Sorted(maps.Keys(found)) {
				fields[found[at]] = append(fields[found[at]], fmt.Sprint(identity.Key(), " ", key, " ", i+1))
			}
		}
	}
	for _, keys := range fields {
		slices.Sort(keys)
	}
	return fields
}

// adopt takes the generated fields from the manifest of Helm's release, so that no password changes and no pod
// restarts. It returns the objects of that manifest which the chart no longer has.
func (r *renderings) adopt() (left []string, err error) {
	var texts []helm.Text
	for _, text := range helm.Split(r.Helm.Manifest) {
		texts = append(texts, helm.Text{File: "the manifest of Helm's release", YAML: text})
	}
	_, old, err := r.parse(texts)
	if err != nil {
		return nil, err
	}
	own, err := r.get(variant{}, r.samples[0])
	if err != nil {
		return nil, err
	}
	other, err := r.get(variant{standIns: true}, r.samples[0])
	if err != nil {
		return nil, err
	}
	for _, doc := range old {
		identity := r.identityOf(doc)
		if r.helms[identity] = true; !IsHook(doc) && r.find(own, identity, false) == nil {
			left = append(left, identity.Key())
		}
	}
	if r.store.Adopted == nil { // unless an apply that was cut off has stored them
		r.store.Adopted = map[string]adoptedField{}
		helms, standIns := r.fieldsOf(old), r.fieldsOf(other.docs)
		for key, text := range r.fieldsOf(own.docs) {
			if standIn, both := standIns[key]; both && text != standIn && helms[key] != "" {
				r.store.Adopted[key] = adoptedField{helms[key], sum([]byte(standIn))}
			}
		}
		r.done.Clear()
	}
	return left, nil
}
