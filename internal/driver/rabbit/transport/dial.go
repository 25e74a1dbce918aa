package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// dialTimeout covers TCP, TLS and the AMQP handshake with one node,
	// unless its URL has a connection_timeout.
	dialTimeout = 5 * time.Second
	frameSize   = 128 << 10
)

// refusal is a failure to connect that trying again will not mend.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// dialAs opens a connection with a's login. The broker lists it under the program's name and role.
func (b *Client) dialAs(ctx context.Context, a address, role string) (*Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()

	raw, err := new(net.Dialer).DialContext(ctx, "tcp", a.String())
	if err != nil {
		return nil, a.explain(err)
	}
	stream, err := a.secure(ctx, raw)
	if err != nil {
		_ = raw.Close()
		return nil, a.explain(err)
	}
	sock := newSocket(raw, stream)
	if !b.Spawn(sock.flush) {
		return nil, errors.Join(ctx.Err(), sock.Close())
	}
	defer context.AfterFunc(ctx, func() { _ = sock.Close() })()

	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(fmt.Sprintf("%s (nijn, %s)", filepath.Base(os.Args[0]), role))
	logins := make([]amqp.Authentication, len(a.logins))
	for i, mechanism := range a.logins {
		logins[i] = &login{mechanism, properties}
	}
	guard := &frameGuard{from: sock}
	guard.frameMax.Store(frameSize)
	guarded := struct {
		io.Reader
		io.Writer
		io.Closer
	}{guard, newClosedChannels(sock), sock}
	conn, err := amqp.Open(guarded, amqp.Config{
		SASL:       logins,
		ChannelMax: a.uri.ChannelMax,
		Vhost:      a.uri.Vhost,
		Heartbeat:  a.heartbeat,
		FrameSize:  frameSize,
		Locale:     "en_US",
		Properties: properties,
	})
	if err != nil {
		_ = sock.Close()
		var closed *amqp.Error
		switch {
		case errors.As(err, &closed) && closed.Server:
		case errors.Is(err, amqp.ErrSASL):
			err = refusal{errors.New("it does not offer this auth_mechanism; check its auth_mechanisms setting " +
				"(external also needs the plugin rabbitmq_auth_mechanism_ssl)")}
		case errors.Is(sock.failure(), errTLSPort):
			err = sock.failure()
		case ctx.Err() != nil:
			err = errors.New("it accepts connections but does not answer in AMQP; check the port")
		case sock.failure() != nil:
			// The client blames the password for any break in the handshake.
			err = fmt.Errorf("the handshake broke off: %w", sock.failure())
		}
		return nil, a.explain(err)
	}
	b.addresses.worked.Store(a.String(), a)
	sock.expectEvery(conn.Config.Heartbeat * 3 / 2)
	guard.frameMax.Store(int64(conn.Config.FrameSize))
	return newConnection(conn, sock, a, &b.channels), nil
}

// explain names the node and, where a setting is at fault, the fix.
func (a address) explain(err error) error {
	var closed *amqp.Error
	switch fix := a.tlsFix(err); {
	case fix != "":
		return refusal{fmt.Errorf("RabbitMQ at %s: %w; %s", a, err, fix)}
	case !errors.As(err, &closed) || !closed.Server:
	case closed.Code == amqp.AccessRefused && a.logins[0].Mechanism() == "EXTERNAL":
		return refusal{fmt.Errorf("RabbitMQ at %s refused the login by client certificate; "+
			"add a user with the name that its ssl_cert_login_from takes from the certificate", a)}
	case closed.Code == amqp.AccessRefused:
		return refusal{fmt.Errorf("RabbitMQ at %s refused the login of user %q; check the user name and password "+
			"(guest may log in from localhost only)", a, a.uri.Username)}
	case closed.Code == amqp.NotAllowed && !strings.Contains(closed.Reason, "limit"):
		return refusal{fmt.Errorf("RabbitMQ at %s refused vhost %q (%q); check that it exists and that user %q may use it",
			a, a.uri.Vhost, closed.Reason, a.uri.Username)}
	}
	return fmt.Errorf("RabbitMQ at %s: %w", a, err)
}

// login asks the broker to say so when it refuses a login. Otherwise it hangs
// up after 3 s, which looks like an outage. The client overwrites the
// capabilities in its Config, so they are amended as it builds its answer.
type login struct {
	amqp.Authentication
	properties amqp.Table
}

func (l *login) Response() string {
	if capabilities, ok := l.properties["capabilities"].(amqp.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return l.Authentication.Response()
}
