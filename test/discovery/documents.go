// Package discovery checks requests and replies against the discovery documents in google.golang.org/api, which are
// Google's own description of its REST APIs. That costs about 0.1 s for each test program, and 20 µs for a small reply.
package discovery

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"google.golang.org/api/googleapi"
)

// Few tests call the beta API, so its large document is read apart.
var (
	routes = readOnce("compute/v1", "iam/v1", "cloudresourcemanager/v1", "secretmanager/v1", "cloudkms/v1",
		"storage/v1", "orgpolicy/v2", "dns/v1", "sts/v1", "iamcredentials/v1")
	betaRoutes = readOnce("compute/v0.beta")
)

type document struct {
	resource
	ServicePath string
	Parameters  map[string]*schema
	Schemas     map[string]*schema
}

type resource struct {
	Methods   map[string]*method
	Resources map[string]resource
}

type method struct {
	ID, HTTPMethod, Path, FlatPath string
	Parameters                     map[string]*schema
	Request, Response              *schema
	SupportsMediaDownload          bool
	MediaUpload                    struct {
		Protocols struct{ Simple struct{ Path string } }
	}

	api      *document
	segments []string
}

// schema describes a value or a parameter.
type schema struct {
	Ref                         string `json:"$ref"`
	Type, Format, Default       string
	Enum                        []string
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema

	Location, Pattern  string
	Required, Repeated bool
}

// node is a tree of the HTTP method and then the path's segments, with * for a variable.
type node struct {
	next   map[string]*node
	method *method
}

func readOnce(apis ...string) func() (*node, error) {
	return sync.OnceValues(func() (*node, error) { return read(apis) })
}

func read(apis []string) (*node, error) {
	// The documents are in the module's source folder. Find that by the file of one of its functions.
	function := runtime.FuncForPC(reflect.ValueOf(googleapi.CheckResponse).Pointer())
	source, _ := function.FileLine(function.Entry())
	root := new(node)
	for _, folder := range apis {
		name, version, _ := strings.Cut(folder, "/")
		data, err := os.ReadFile(filepath.Join(filepath.Dir(source), "..", name, version, name+"-api.json"))
		api := new(document)
		if err == nil {
			err = json.Unmarshal(data, api)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the discovery document of %s: %w", name, err)
		}
		root.addAll(api, api.resource)
	}
	return root, nil
}

func (n *node) addAll(api *document, r resource) {
	for _, m := range r.Methods {
		m.api = api
		if m.FlatPath != "" {
			m.Path = m.FlatPath
		}
		n.add(*m, "/"+api.ServicePath+m.Path)
		if upload := m.MediaUpload.Protocols.Simple.Path; upload != "" {
			n.add(*m, upload)
		}
	}
	for _, inner := range r.Resources {
		n.addAll(api, inner)
	}
}

func (n *node) add(m method, path string) {
	m.segments = split(m.HTTPMethod, path)
	for _, segment := range m.segments {
		if strings.HasPrefix(segment, "{") {
			segment = "*"
		}
		if n.next == nil {
			n.next = map[string]*node{}
		}
		if n.next[segment] == nil {
			n.next[segment] = new(node)
		}
		n = n.next[segment]
	}
	n.method = &m
}

var customVerb = regexp.MustCompile(`^(/v[12]/.*)(:\w+)$`)

func split(httpMethod, path string) []string {
	return strings.Split(httpMethod+customVerb.ReplaceAllString(path, "$1/$2"), "/")
}

func (n *node) find(segments []string) *method {
	switch {
	case n == nil:
		return nil
	case len(segments) == 0:
		return n.method
	}
	if m := n.next[segments[0]].find(segments[1:]); m != nil || segments[0] == "" || segments[0][0] == ':' {
		return m
	}
	return n.next["*"].find(segments[1:])
}
