package providers

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheLogHasNoPasswordHeaderOrBody(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var log string
	options := Options{Log: func(line string) { log += line }}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost,
		strings.Replace(server.URL, "//", "//user:hunter2@", 1)+"/things", strings.NewReader("hunter2"))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer hunter2")
	response, err := options.logged(server.Client().Transport).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	if !regexp.MustCompile(`^[\d:.]+ POST ` + server.URL + `/things: 404 Not Found in [\d.]+m?s$`).MatchString(log) {
		t.Errorf("the log is %q", log)
	}
}

func TestAKubeconfigMustNameItsServer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "admin.conf")
	if _, err := (Options{}).readKubeconfig(path); err == nil {
		t.Error("a missing file was accepted")
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := (Options{}).readKubeconfig(path); err == nil || !strings.Contains(err.Error(), "a current context") {
		t.Errorf("an empty file gave %v", err)
	}
}
