package rabbittest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// apiClient keeps no idle connections, which leak checks would report.
var apiClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

// ManagementURL returns the address of the management pages.
func (n *Node) ManagementURL() string { return "http://" + loopback(n.layout.Management) }

// API calls the management HTTP API as guest. The path is already escaped, and
// its "/api/" prefix is optional. A non-nil body is sent as JSON, and the
// answer is decoded into a non-nil out. Any status but 2xx is an error.
//
// The metrics collector is off, so answers hold no message rates or counts.
func (n *Node) API(ctx context.Context, method, path string, body, out any) error {
	path = "/api/" + strings.TrimPrefix(strings.TrimPrefix(path, "/"), "api/")
	if err := callAPI(ctx, method, n.ManagementURL()+path, body, out); err != nil {
		return fmt.Errorf("rabbittest: %s %s: %w", method, path, err)
	}
	return nil
}

func callAPI(ctx context.Context, method, url string, body, out any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, url, &payload)
	if err != nil {
		return err
	}
	req.SetBasicAuth("guest", "guest")
	req.Header.Set("Content-Type", "application/json")
	resp, err := apiClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("%s: %s", resp.Status, answer)
	case out == nil:
		return nil
	}
	return json.Unmarshal(answer, out)
}

// NewVhost makes an empty vhost that guest may use, and returns its AMQP URL.
// The vhost is deleted when the test ends.
func (n *Node) NewVhost(t testing.TB) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:12])
	// The broker gives the creator full permissions.
	if err := n.API(t.Context(), http.MethodPut, "vhosts/"+name, struct{}{}, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// The test may have killed the node or deleted the vhost itself.
		if err := n.API(context.Background(), http.MethodDelete, "vhosts/"+name, nil, nil); err != nil {
			t.Log(err)
		}
	})
	return n.URL() + name
}
