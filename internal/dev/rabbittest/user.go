package rabbittest

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// NewUser makes a user who may configure, write and read only the names that
// match pattern, in the vhost of vhostURL. It returns that URL with the user's
// login. The user is deleted when the test ends.
func (n *Node) NewUser(t testing.TB, vhostURL, pattern string) string {
	t.Helper()
	return n.NewUserWith(t, vhostURL, pattern, pattern, pattern)
}

// NewUserWith is [Node.NewUser] with a pattern for each right.
func (n *Node) NewUserWith(t testing.TB, vhostURL, configure, write, read string) string {
	t.Helper()
	u, err := url.Parse(vhostURL)
	if err != nil {
		t.Fatal("rabbittest: NewUser needs a URL from NewVhost")
	}
	vhost := strings.TrimPrefix(u.Path, "/")
	if vhost == "" {
		vhost = "/"
	}
	name, password := "user-"+strings.ToLower(rand.Text()[:12]), rand.Text()
	if err := n.API(t.Context(), http.MethodPut, "users/"+name, map[string]string{"password": password, "tags": ""}, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// The test may have killed the node.
		if err := n.API(context.Background(), http.MethodDelete, "users/"+name, nil, nil); err != nil {
			t.Log(err)
		}
	})
	rights := map[string]string{"configure": configure, "write": write, "read": read}
	if err := n.API(t.Context(), http.MethodPut, "permissions/"+url.PathEscape(vhost)+"/"+name, rights, nil); err != nil {
		t.Fatal(err)
	}
	u.User = url.UserPassword(name, password)
	return u.String()
}
