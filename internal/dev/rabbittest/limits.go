package rabbittest

import (
	"net/http"
	"net/url"
	"testing"
)

// LimitChannels caps the channels of the user in userURL, over all its connections.
func (n *Node) LimitChannels(t testing.TB, userURL string, limit int) {
	t.Helper()
	u, err := url.Parse(userURL)
	if err != nil {
		t.Fatal("rabbittest: LimitChannels needs a URL from NewUser")
	}
	path := "user-limits/" + u.User.Username() + "/max-channels"
	if err := n.API(t.Context(), http.MethodPut, path, map[string]int{"value": limit}, nil); err != nil {
		t.Fatal(err)
	}
}
