package gce

import (
	"net/http"
	"testing"

	"google.golang.org/api/googleapi"
)

func TestARefusalThatIsCutShortIsTriedAgain(t *testing.T) {
	for body, want := range map[string]class{
		`{"error": {"code": 400, "message": "Service acc`: transient,
		`{"error": {"code": 400}}`:                        fatal,
		"Bad request":                                     fatal,
	} {
		if got := classify(&googleapi.Error{Code: http.StatusBadRequest, Body: body}); got != want {
			t.Errorf("%s has the class %d, want %d", body, got, want)
		}
	}
}
