package rabbitmq_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func writeSecret(t *testing.T, path, text string) {
	t.Helper()
	must(t, errors.Join(os.WriteFile(path+".new", []byte(text+"\n"), 0o600), os.Rename(path+".new", path)))
}

func TestRotatedPassword(t *testing.T) {
	for _, variable := range []string{"NIJN_URL_FILE", "NIJN_PASSWORD_FILE"} {
		t.Run(variable, func(t *testing.T) {
			node := rabbittest.Shared(t)
			proxy, through := proxytest.For(t, node.NewUser(t, rabbittest.URL(t), ".*"))
			u, err := url.Parse(through)
			must(t, err)
			user, file := u.User.Username(), filepath.Join(t.TempDir(), "secret")
			t.Setenv(variable, file)
			content := func(password string) string {
				u.User = url.UserPassword(user, password)
				return u.String()
			}
			if variable == "NIJN_PASSWORD_FILE" {
				content = func(password string) string { return password }
				t.Setenv("NIJN_HOSTNAME", u.Host)
				t.Setenv("NIJN_VHOST", u.Path[1:])
				t.Setenv("NIJN_USERNAME", user)
			}
			first, _ := u.User.Password()
			writeSecret(t, file, content(first))
			roundTrip := echo(t, connected(t, hostbuilder.New()))
			roundTrip()

			must(t, node.API(t.Context(), "PUT", "users/"+user, map[string]string{"password": secret, "tags": ""}, nil))
			writeSecret(t, file, content(secret))
			proxy.Cut()
			roundTrip()

			// The file may change before the broker does.
			writeSecret(t, file, content("not yet"))
			proxy.Cut()
			roundTrip()

			// With the file gone, the last password that it held still serves.
			must(t, os.Remove(file))
			proxy.Cut()
			roundTrip()
		})
	}
}

// enableOAuth makes a node take the tokens that signedToken makes.
const enableOAuth = `{ok, F} = application:get_env(rabbit, enabled_plugins_file),
ok = file:write_file(F, "[rabbitmq_management, rabbitmq_auth_backend_oauth2]."),
{ok, _, _} = rabbit_plugins:ensure(F),
Key = #{<<"kty">> => <<"oct">>, <<"alg">> => <<"HS256">>, <<"k">> => base64:encode(<<"` + signingKey + `">>)},
application:set_env(rabbitmq_auth_backend_oauth2, resource_server_id, <<"rabbitmq">>),
application:set_env(rabbitmq_auth_backend_oauth2, key_config, [{signing_keys, #{<<"test">> => {map, Key}}}]),
application:set_env(rabbit, auth_backends, [rabbit_auth_backend_internal, rabbit_auth_backend_oauth2]).`

const signingKey = "the key that signs the test's tokens"

// signedToken allows everything on the names that match pattern.
func signedToken(pattern string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Sprintf(`{"sub":"shop","aud":"rabbitmq","exp":%d,"scope":["rabbitmq.configure:*/%[2]s","rabbitmq.write:*/%[2]s","rabbitmq.read:*/%[2]s"]}`,
		time.Now().Add(time.Hour).Unix(), pattern)
	signed := encode([]byte(`{"alg":"HS256","kid":"test"}`)) + "." + encode([]byte(claims))
	mac := hmac.New(sha256.New, []byte(signingKey))
	mac.Write([]byte(signed))
	return signed + "." + encode(mac.Sum(nil))
}

// takesRenewedToken tells the tokens apart by their rights, so that no clock decides the test.
func takesRenewedToken(t *testing.T, node *rabbittest.Node) {
	vhostURL := node.NewVhost(t)
	file := filepath.Join(t.TempDir(), "token")
	writeSecret(t, file, signedToken("nijn"))
	r := newRig(t, vhostURL, bus.Settings{})
	r.Bus = connected(t, hostbuilder.New().WithURL(vhostURL).WithPasswordFile(file)).(*rabbitmq.Bus)
	topology := bus.Topology{Queues: []bus.Queue{classic("q")}}
	r.fails("Declare with the first token", r.Declare(r.ctx, topology), bus.ErrRefused, "ACCESS_REFUSED")

	writeSecret(t, file, signedToken("*"))
	r.until("the new token's rights", func() bool {
		return r.Declare(r.ctx, topology) == nil && r.Publish(r.ctx, bus.Message{RoutingKey: "q"}) == nil
	})
	r.keptItsConnections()
}
