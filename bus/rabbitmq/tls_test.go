package rabbitmq_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

const enableExternalLogin = `{ok, F} = application:get_env(rabbit, enabled_plugins_file),
ok = file:write_file(F, "[rabbitmq_management, rabbitmq_auth_mechanism_ssl]."),
{ok, _, _} = rabbit_plugins:ensure(F).`

func TestTLS(t *testing.T) {
	ca, otherCA := issue(t, "ca", nil, time.Hour), issue(t, "other", nil, time.Hour)
	server, client := issue(t, "rabbit.test", &ca, time.Hour), issue(t, "guest", &ca, time.Hour)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	succeed(t, err)
	addr := l.Addr().String()
	succeed(t, l.Close())
	node := rabbittest.New(t, rabbittest.Options{Config: fmt.Sprintf(`listeners.ssl.default = %s
ssl_options.cacertfile = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
`, addr, ca.certFile, server.certFile, server.keyFile)})
	_, err = node.Ctl(t.Context(), "eval", enableExternalLogin)
	succeed(t, err)
	named := "amqps://" + addr + "?server_name_indication=rabbit.test"
	trusting := named + "&cacertfile=" + ca.certFile

	for _, tc := range []struct {
		name, url, want string
		config          *tls.Config
	}{
		{"untrusted", named + client.options(), "put the CA", nil},
		{"another CA", named + client.options() + "&cacertfile=" + otherCA.certFile, "put the CA", nil},
		{"wrong name", "amqps://" + addr + "?cacertfile=" + ca.certFile + client.options(), "NIJN_TLS_SERVER_NAME", nil},
		{"expired broker", trusting + client.options(), "renew", &tls.Config{Time: func() time.Time { return time.Now().Add(2 * time.Hour) }}},
		{"no certificate", trusting, "wants a client certificate", nil},
		{"no certificate in TLS 1.2", trusting, "NIJN_TLS_CERT_FILE", &tls.Config{MaxVersion: tls.VersionTLS12}},
		{"foreign certificate", trusting + issue(t, "guest", &otherCA, time.Hour).options(), "refused the client certificate", nil},
		{"expired certificate", trusting + issue(t, "guest", &ca, -time.Hour).options(), "refused the client certificate", nil},
		{"certificate of no user", trusting + issue(t, "nobody", &ca, time.Hour).options() + "&auth_mechanism=external", "login by client certificate", nil},
		{"mechanism not offered", trusting + client.options() + "&auth_mechanism=amqplain", "does not offer", nil},
		{"TLS to a plain port", "amqps://" + node.Addr(), "does not speak TLS", nil},
		{"plain to a TLS port", "amqp://" + addr, "the port speaks TLS", nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
			defer cancel()
			url := strings.Replace(tc.url, "://", "://guest:"+secret+"@", 1)
			err := open(t, rabbitmq.Config{URLs: []string{url}, TLS: tc.config}).Connect(ctx)
			if err == nil || ctx.Err() != nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), secret) {
				t.Errorf("Connect = %v, want %q before the deadline, and no password", err, tc.want)
			}
		})
	}

	t.Run("variables", func(t *testing.T) {
		t.Setenv("NIJN_HOSTNAME", addr)
		t.Setenv("NIJN_TLS_CA_FILE", ca.certFile)
		t.Setenv("NIJN_TLS_CERT_FILE", client.certFile)
		t.Setenv("NIJN_TLS_KEY_FILE", client.keyFile)
		t.Setenv("NIJN_TLS_SERVER_NAME", "rabbit.test")
		echo(t, connected(t, hostbuilder.New()))()
	})
	t.Run("calls and login by certificate", func(t *testing.T) {
		echo(t, connected(t, hostbuilder.New().WithURL("amqps://nobody:wrong@"+addr+"?auth_mechanism=EXTERNAL").
			WithTLSCAFile(ca.certFile).WithTLSCertFiles(client.certFile, client.keyFile).WithTLSServerName("rabbit.test")))()
	})
	t.Run("own config", func(t *testing.T) {
		pair, err := tls.LoadX509KeyPair(client.certFile, client.keyFile)
		succeed(t, err)
		config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
		config.RootCAs.AddCert(ca.cert)
		echo(t, connected(t, hostbuilder.New().WithURL(named).WithTLS(config)))()
		if config.ServerName != "" {
			t.Errorf("the caller's config was changed: ServerName = %q", config.ServerName)
		}
	})
	t.Run("reconnect with a renewed certificate", func(t *testing.T) {
		const rights = ".*"
		succeed(t, node.API(t.Context(), "PUT", "users/old", map[string]string{"password": secret, "tags": ""}, nil))
		succeed(t, node.API(t.Context(), "PUT", "permissions/%2F/old", map[string]string{"configure": rights, "write": rights, "read": rights}, nil))
		old, renewed := issue(t, "old", &ca, time.Hour), issue(t, "guest", &ca, time.Hour)
		proxy, url := proxytest.For(t, trusting+old.options()+"&auth_mechanism=external")
		roundTrip := echo(t, open(t, rabbitmq.Config{URLs: []string{url}}))
		roundTrip()

		// With its user gone, the old certificate can no longer log in.
		proxy.Down()
		succeed(t, node.API(t.Context(), "DELETE", "users/old", nil, nil))
		succeed(t, os.Rename(renewed.certFile, old.certFile))
		succeed(t, os.Rename(renewed.keyFile, old.keyFile))
		proxy.Up()
		roundTrip()
	})
}

func connected(t *testing.T, builder *hostbuilder.Builder) bus.Bus {
	t.Helper()
	b, err := builder.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil))).Connect(t.Context())
	succeed(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// echo consumes a queue, and returns a function that sends a message through it.
func echo(t *testing.T, b bus.Bus) func() {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	queue, sent := t.Name(), 0
	consumer, err := b.Consume(ctx, bus.Subscription{
		Queue: queue, Topology: bus.Topology{Queues: []bus.Queue{{Name: queue, Kind: bus.Classic}}},
	})
	succeed(t, err)
	return func() {
		t.Helper()
		sent++
		body := fmt.Sprint("message ", sent)
		succeed(t, b.Publish(ctx, bus.Message{RoutingKey: queue, Body: []byte(body)}))
		for {
			select {
			case d := <-consumer.Deliveries():
				// An earlier message comes again if a cut took its ack.
				if d.Ack(); string(d.Body) == body {
					return
				}
			case <-ctx.Done():
				t.Fatalf("%q did not come back", body)
			}
		}
	}
}
