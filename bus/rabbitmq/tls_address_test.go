package rabbitmq_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestAddressMistakes(t *testing.T) {
	one, two := issue(t, "one", nil, time.Hour), issue(t, "two", nil, time.Hour)
	for _, tc := range []struct {
		url, want string
		config    *tls.Config
	}{
		{"amqp://h", "start it with amqps://", &tls.Config{}},
		{"amqp://h?cacertfile=" + one.certFile, "start it with amqps://", nil},
		{"amqps://h?cacertfile=" + one.certFile, "keep one", &tls.Config{RootCAs: x509.NewCertPool()}},
		{"amqps://h?cacertfile=" + one.keyFile, "holds no certificate", nil},
		{"amqps://h?certfile=" + one.certFile, "needs its key", nil},
		{"amqps://h?certfile=" + one.certFile + "&keyfile=" + two.keyFile, "does not match", nil},
		{"amqps://h?certfile=" + one.certFile + "&keyfile=" + secret, "NIJN_TLS_KEY_FILE (keyfile in a URL) cannot be read", nil},
		{"amqps://h?verify=verify_none", "only be verify_peer", nil},
		{"amqps://h?password=" + secret, `no option "password"`, nil},
		{"amqps://h?auth_mechanism=external", "by client certificate", nil},
		{"amqp://h?auth_mechanism=magic", "plain, amqplain or external", nil},
		{"amqp://h?heartbeat=5s", "no unit", nil},
		{"amqp://h?heartbeat=5&heartbeat=6", "repeated", nil},
		{"amqp://u:1/" + secret + "@h", "percent-encode", nil},
		{"amqp://u:1?" + secret + "@h", "percent-encode", nil},
		{"amqp://u:" + secret + "%00@h", "NUL", nil},
		{"amqp://h/" + strings.Repeat("v", 256), "too long", nil},
	} {
		_, err := rabbitmq.New(rabbitmq.Config{URLs: []string{tc.url}, TLS: tc.config})
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("New(%q) = %v, want %q and no secret", tc.url, err, tc.want)
		}
	}
}

func TestLoginWithAnyCharacter(t *testing.T) {
	const signs = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~ %2F é兔🐇"
	node := rabbittest.Shared(t)
	escape := func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
	unique := fmt.Sprint(time.Now().UnixNano())
	user, password, vhost := signs+unique, " \t,amqp://\n"+signs+" ", "//"+signs+unique
	succeed(t, node.API(t.Context(), "PUT", "vhosts/"+escape(vhost), map[string]string{}, nil))
	defer func() { succeed(t, node.API(t.Context(), "DELETE", "vhosts/"+escape(vhost), nil, nil)) }()
	succeed(t, node.API(t.Context(), "PUT", "users/"+escape(user), map[string]string{"password": password, "tags": ""}, nil))
	defer func() { succeed(t, node.API(t.Context(), "DELETE", "users/"+escape(user), nil, nil)) }()
	succeed(t, node.API(t.Context(), "PUT", "permissions/"+escape(vhost)+"/"+escape(user),
		map[string]string{"configure": ".*", "write": ".*", "read": ".*"}, nil))

	saved := func(text string) string {
		path := filepath.Join(t.TempDir(), "secret")
		succeed(t, os.WriteFile(path, []byte("\ufeff"+text+"\r\n"), 0o600))
		return path
	}
	whole := "amqp://" + escape(user) + ":" + escape(password) + "@" + node.Addr() + "/" + escape(vhost)
	for name, vars := range map[string]map[string]string{
		"URL":      {"NIJN_URL": whole},
		"options":  {"NIJN_URL": whole + "?auth_mechanism=amqplain&heartbeat=5&channel_max=50&connection_timeout=9000"},
		"URL file": {"NIJN_URL_FILE": saved(whole)},
		"host":     {"NIJN_HOSTNAME": node.Addr(), "NIJN_VHOST": vhost, "NIJN_USERNAME": user, "NIJN_PASSWORD": password},
		"files":    {"NIJN_HOSTNAME": node.Addr(), "NIJN_VHOST": vhost, "NIJN_USERNAME_FILE": saved(user), "NIJN_PASSWORD_FILE": saved(password)},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range vars {
				t.Setenv(variable, value)
			}
			echo(t, connected(t, hostbuilder.New()))()
		})
	}
	t.Run("calls", func(t *testing.T) {
		echo(t, connected(t, hostbuilder.New().WithURLFile(saved(node.URL())).
			WithUsernameFile(saved(user)).WithPasswordFile(saved(password)).WithVhost(vhost)))()
	})
}
