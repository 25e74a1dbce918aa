package proxytest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestDelayHoldsBytesBackEachWay(t *testing.T) {
	want := strings.Repeat("0123456789", 50_000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, want) }))
	defer server.Close()
	const delay = 20 * time.Millisecond
	p, url := For(t, server.URL)
	p.Delay(delay)

	began := time.Now()
	reply, err := server.Client().Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if took := time.Since(began); took < 2*delay {
		t.Errorf("the round trip took %v, want at least %v", took, 2*delay)
	}
	if got, err := io.ReadAll(reply.Body); err != nil || string(got) != want {
		t.Errorf("got %d bytes, %v; want the %d that were sent, in order", len(got), err, len(want))
	}
}
