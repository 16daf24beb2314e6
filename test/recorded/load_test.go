//go:build recorded

// Package recorded_test checks the sandbox and the provider against traffic that was recorded at Google.
package recorded_test

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const folderVariable = "SLIPWAY_RECORDED"

// object is decoded JSON.
type object = map[string]any

type exchange struct {
	method         string
	url            *url.URL // with no host
	status         int
	request, reply object
}

func (e exchange) String() string { return e.method + " " + e.url.Path }

// folder returns where the recordings are, and fails the test if they are absent.
func folder(t *testing.T) string {
	t.Helper()
	dir := cmp.Or(os.Getenv(folderVariable), filepath.Join(harness.Root(), "..", "shared", "reference", "recorded"))
	if _, err := os.Stat(dir); err != nil {
		t.Fatalf("there are no recordings in %s: set %s to their folder", dir, folderVariable)
	}
	return dir
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(folder(t), name))
	harness.Must(t, err)
	return string(data)
}

func decode(t *testing.T, text string) (o object) {
	t.Helper()
	if strings.TrimSpace(text) != "" {
		harness.Must(t, json.Unmarshal([]byte(text), &o))
	}
	return o
}

func encode(value any) string {
	data, _ := json.Marshal(value) // it was decoded from JSON
	return string(data)
}

func text(o object, field string) string {
	s, _ := o[field].(string)
	return s
}

var (
	statusLine  = regexp.MustCompile(`(?m)^(\d{3}) [A-Z].*$`)
	placeholder = regexp.MustCompile(`\$\{(\w+)\}`)
	missing     = regexp.MustCompile(`/([^/']+)' was not found`)
	// A network that a log reads before anything is made is the project's default one.
	oldNetwork = regexp.MustCompile(`(?m)^GET \S+/networks/(\$\{\w+\})\S*\n(?:.+\n)*\n200`)
)

// readLog puts names in the place of a log's placeholders, and moves it from the beta API to v1.
func readLog(t *testing.T, name, projectNumber string) (exchanges []exchange) {
	t.Helper()
	log := read(t, name)
	if m := oldNetwork.FindStringSubmatch(log); m != nil && !strings.Contains(log, "/global/networks?") {
		log = strings.ReplaceAll(log, m[1], "default")
	}
	log = strings.NewReplacer(
		`test%5C-nw%5C-${uniqueId}`, "${networkID}", "${routeName}", "default-route-0123456789abcdef", "${projectId}",
		harness.ProjectID, "${projectNumber}", projectNumber, "/compute/beta/", "/compute/v1/",
		// Google took an empty text for an enum that was not set, which its documents do not promise.
		`"instanceTerminationAction": ""`, `"instanceTerminationAction": null`, `"provisioningModel": ""`,
		`"provisioningModel": null`,
		// One client asked for enums as numbers.
		"%24alt=json%3Benum-encoding%3Dint", "alt=json", `"state": 1`, `"state": "ENABLED"`, `"state": 2`,
		`"state": "DISABLED"`, `"state": 3`, `"state": "DESTROYED"`,
	).Replace(log)
	log = placeholder.ReplaceAllStringFunc(log, func(p string) string {
		return "the-" + strings.ToLower(strings.TrimSuffix(p[2:len(p)-1], "ID"))
	})
	exchanges = parseLog(t, log)
	// Some logs mask an object's name in URLs, but not in bodies. The first 404 has both.
	for _, e := range exchanges {
		m := missing.FindStringSubmatch(encode(e.reply))
		if m != nil && strings.HasPrefix(path.Base(e.url.Path), "the-") {
			log = regexp.MustCompile(regexp.QuoteMeta(m[1])+`\b`).ReplaceAllString(log, path.Base(e.url.Path))
		}
	}
	return parseLog(t, log)
}

func parseLog(t *testing.T, log string) (exchanges []exchange) {
	t.Helper()
	for entry := range strings.SplitSeq(log, "\n---\n") {
		at := statusLine.FindStringSubmatchIndex(entry)
		if at == nil {
			t.Fatalf("an exchange has no status:\n%s", entry)
		}
		line := strings.Fields(entry)
		_, request, _ := strings.Cut(strings.TrimSpace(entry[:at[0]]), "\n\n")
		_, reply, _ := strings.Cut(entry[at[0]:], "\n\n")
		u, err := url.Parse(line[1])
		harness.Must(t, err)
		status, _ := strconv.Atoi(entry[at[2]:at[3]]) // three digits
		exchanges = append(exchanges, exchange{
			line[0], &url.URL{Path: u.Path, RawQuery: u.RawQuery}, status, decode(t, request), decode(t, reply),
		})
	}
	return exchanges
}
