package discovery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// Checker returns a function for cloud.Options.OnExchange. When the test ends, it fails the test if a request or a
// reply broke the discovery documents.
func Checker(t testing.TB) func(cloud.Exchange) {
	var mu sync.Mutex
	found := map[string]bool{}
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, problem := range slices.Sorted(maps.Keys(found)) {
			t.Errorf("against Google's discovery documents: %s", problem)
		}
	})
	return func(e cloud.Exchange) {
		problems := Check(e)
		mu.Lock()
		defer mu.Unlock()
		for _, problem := range problems {
			found[problem] = true
		}
	}
}

// Check returns what is wrong with a request and with its reply.
func Check(e cloud.Exchange) []string {
	m, err := lookUp(e.Method, e.URL)
	if err != nil {
		return []string{err.Error()}
	}
	c := checker{method: m}
	c.path(e.URL)
	c.query(e.URL.Query())
	if e.URL.Path == cloud.TokenPath {
		e.Request = formAsJSON(e.Request)
	}
	if !strings.HasPrefix(e.URL.Path, "/upload/") {
		c.body("request", m.Request, e.Request)
	}
	c.strict = true
	switch {
	case m.SupportsMediaDownload && e.URL.Query().Get("alt") == "media":
	case e.URL.Path == cloud.TokenPath && e.Status == http.StatusBadRequest: // OAuth has errors of its own
	case e.Status >= http.StatusBadRequest:
		c.refusal(e.Status, e.Reply)
	case m.Response != nil && len(e.Reply) == 0:
		c.fail("reply", "is empty")
	default:
		c.body("reply", m.Response, e.Reply)
	}
	return c.problems
}

// formAsJSON spells OAuth's form as the document does.
func formAsJSON(body []byte) []byte {
	form, _ := url.ParseQuery(string(body))
	fields := map[string]string{}
	for name := range form {
		camel := underscore.ReplaceAllStringFunc(name, func(s string) string { return strings.ToUpper(s[1:]) })
		fields[camel] = form.Get(name)
	}
	data, _ := json.Marshal(fields) // it is only text
	return data
}

var underscore = regexp.MustCompile(`_.`)

func lookUp(httpMethod string, u *url.URL) (*method, error) {
	documents := routes
	if strings.HasPrefix(u.Path, "/compute/beta/") {
		documents = betaRoutes
	}
	root, err := documents()
	if err != nil {
		return nil, err
	}
	if m := root.find(split(httpMethod, u.EscapedPath())); m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("%s %s is no method of these APIs", httpMethod, u.Path)
}

type checker struct {
	*method
	// strict accepts only the spelling that Google writes. Google itself reads several.
	strict   bool
	problems []string
}

func (c *checker) fail(at, format string, args ...any) {
	c.problems = append(c.problems, c.ID+": "+at+" "+fmt.Sprintf(format, args...))
}

func (c *checker) path(u *url.URL) {
	for i, segment := range split(c.HTTPMethod, u.EscapedPath()) {
		name, variable := strings.CutPrefix(strings.TrimSuffix(c.segments[i], "}"), "{")
		if p := c.Parameters[name]; variable && p != nil {
			text, _ := url.PathUnescape(segment) // EscapedPath is well formed
			c.parameter(name, p, text)
		}
	}
}

func (c *checker) query(query url.Values) {
	for name, values := range query {
		// The parameters that all methods share may be written with a $.
		p := cmp.Or(c.Parameters[name], c.api.Parameters[strings.TrimPrefix(name, "$")])
		switch {
		case p == nil || p.Location != "query":
			c.fail("parameter "+name, "is unknown")
		case len(values) > 1 && !p.Repeated:
			c.fail("parameter "+name, "is repeated")
		case name == "alt" && values[0] == "media" && c.SupportsMediaDownload:
		default:
			for _, text := range values {
				c.parameter(name, p, text)
			}
		}
	}
	for name, p := range c.Parameters {
		if p.Required && p.Location == "query" && !query.Has(name) {
			c.fail("parameter "+name, "is missing")
		}
	}
}

var patterns sync.Map

func (c *checker) parameter(name string, p *schema, text string) {
	var value any = text
	if p.Type == "boolean" && (text == "true" || text == "false") {
		value = text == "true"
	}
	c.value("parameter "+name, p, value)
	if p.Pattern == "" {
		return
	}
	compile, _ := patterns.LoadOrStore(p.Pattern,
		sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(?:" + p.Pattern + ")$") }))
	if !compile.(func() *regexp.Regexp)().MatchString(text) {
		c.fail("parameter "+name, "is %q, which does not match %s", text, p.Pattern)
	}
}

func (c *checker) body(at string, s *schema, data []byte) {
	if len(bytes.TrimSpace(data)) == 0 {
		return
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		c.fail(at, "is not JSON: %v", err)
		return
	}
	c.value(at, cmp.Or(s, &schema{Type: "object"}), value)
}

// refusal checks only the envelope, since the documents do not describe errors.
func (c *checker) refusal(status int, data []byte) {
	var reply struct {
		Error struct {
			Code    int
			Message string
		}
	}
	if err := json.Unmarshal(data, &reply); err != nil || reply.Error.Code != status || reply.Error.Message == "" {
		c.fail("reply", "with status %d is no error with that code and a message: %s", status, data)
	}
}
