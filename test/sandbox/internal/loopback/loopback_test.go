package loopback

import (
	"net"
	"testing"
	"time"
)

func TestListenWaitsForAPortThatIsAboutToBeFree(t *testing.T) {
	site, err := NewSite(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer site.Close()
	held, err := net.Listen("tcp", site.At(KubeletPort))
	if err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(200*time.Millisecond, func() { _ = held.Close() })
	listener, err := site.Listen(t.Context(), KubeletPort)
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
}
