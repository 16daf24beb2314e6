package repository

import (
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
)

const index = `entries:
  shop:
  - {version: v2.0.0, urls: [files/shop-2.tgz]}
  - {version: 1.0.0, urls: ["https://elsewhere.test/shop-1.tgz"]}
  - {version: 0.9.0, urls: ["http://charts.test/shop-0.tgz"]}
`

// echo answers with the index, or else with the URL and the password that it was sent.
type echo struct{}

func (echo) RoundTrip(r *http.Request) (*http.Response, error) {
	_, password, _ := r.BasicAuth()
	body := r.URL.String() + " " + password
	if strings.HasSuffix(r.URL.Path, "/stable/index.yaml") {
		body = index
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestAPasswordGoesOnlyToItsHostAndOnlyOverTLS(t *testing.T) {
	c := Client{HTTP: &http.Client{Transport: echo{}}, Environ: []string{LoginVariable("charts.test") + "=ann:pw"}}
	const stable = "https://charts.test/stable"
	for source, want := range map[Source]string{
		{stable, "shop", "2.0.0"}:                "https://charts.test/stable/files/shop-2.tgz pw",
		{stable, "shop", "1.0.0"}:                "https://elsewhere.test/shop-1.tgz ",
		{stable, "shop", "0.9.0"}:                "http://charts.test/shop-0.tgz ",
		{stable, "shop", "3.0.0"}:                "the repository has no version 3.0.0 of shop; its newest is v2.0.0",
		{stable, "shed", "1.0.0"}:                "the repository has no chart shed",
		{"https://charts.test", "shop", "1.0.0"}: "its index.yaml is not the index of a chart repository",
	} {
		got, err := c.Fetch(t.Context(), source)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%s gives %q", source, got)
		}
	}
}

func TestALockFileIsPlainText(t *testing.T) {
	digest := strings.Repeat("a", 64)
	lock := Lock{{"oci://a.test/${x}", "shop", "1.0.0"}: digest, {"https://b.test", "shop", "2.0.0"}: digest}
	if got, err := ParseLock(string(lock.Text())); !maps.Equal(got, lock) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	with := func(text string) string { return strings.Replace(string(lock.Text()), digest, text, 1) }
	for _, text := range []string{"<<<<<<< HEAD", with(""), with(`${[for x in [1] : "` + digest + `"][0]}`)} {
		if _, err := ParseLock(text); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}
