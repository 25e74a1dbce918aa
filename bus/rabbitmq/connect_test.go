package rabbitmq_test

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

const secret = "s3cret-word"

func TestConnectRefused(t *testing.T) {
	for _, tc := range []struct {
		name   string
		change func(*url.URL)
		want   string
	}{
		{"password", func(u *url.URL) { u.User = url.UserPassword("guest", secret) }, `refused the login of user "guest"`},
		{"vhost", func(u *url.URL) { u.Path = "/nowhere" }, `refused vhost "nowhere"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			u, _ := url.Parse(rabbittest.Shared(t).URL())
			tc.change(u)
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			err := open(t, rabbitmq.Config{URLs: []string{u.String()}}).Connect(ctx)
			if err == nil || ctx.Err() != nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), secret) {
				t.Errorf("Connect = %v, want %q before the deadline, and no password", err, tc.want)
			}
		})
	}
}

func TestOneNodesRefusalIsNotFinal(t *testing.T) {
	good := rabbittest.URL(t)
	if err := open(t, rabbitmq.Config{URLs: []string{good + "-missing", good}}).Connect(t.Context()); err != nil {
		t.Errorf("Connect = %v, want the second address to be used", err)
	}
}

// The AMQP client calls any break in the handshake a wrong password.
func TestConnectOutwaitsAPeerThatHangsUp(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	err = open(t, rabbitmq.Config{URLs: []string{"amqp://u:" + secret + "@" + l.Addr().String()}}).Connect(ctx)
	if !errors.Is(err, bus.ErrUnavailable) || !errors.Is(err, context.DeadlineExceeded) ||
		!strings.Contains(err.Error(), l.Addr().String()) || strings.Contains(err.Error(), secret) {
		t.Errorf("Connect = %v, want ErrUnavailable at the deadline, with the address and no password", err)
	}
}

func TestBadURLHidesThePassword(t *testing.T) {
	if _, err := rabbitmq.New(rabbitmq.Config{URLs: []string{"amqp://u:" + secret + "%@localhost"}}); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("New = %v, want an error without the password", err)
	}
}

func TestConflictNamesArgumentAndValues(t *testing.T) {
	url := rabbittest.URL(t)
	b := open(t, rabbitmq.Config{URLs: []string{url}})
	for _, tc := range []struct {
		name string
		args amqp.Table
		kind bus.QueueKind
		want bus.ConflictError
	}{
		{"plain", nil, bus.Quorum, bus.ConflictError{Argument: "x-queue-type", Have: "classic", Want: "quorum"}},
		{"capped", amqp.Table{"x-max-length": int64(5)}, bus.Classic, bus.ConflictError{Argument: "x-max-length", Have: "5", Want: "none"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			args := amqp.Table{"x-queue-type": "classic"}
			for name, value := range tc.args {
				args[name] = value
			}
			if _, err := rawChannel(t, url).QueueDeclare(tc.name, true, false, false, false, args); err != nil {
				t.Fatal(err)
			}
			tc.want.Kind, tc.want.Name = "queue", tc.name
			err := b.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{{Name: tc.name, Kind: tc.kind}}})
			if got, ok := errors.AsType[*bus.ConflictError](err); !ok || *got != tc.want {
				t.Errorf("Declare = %v, want %v", err, &tc.want)
			}
		})
	}
}

// rawChannel is another AMQP client on the same broker.
func rawChannel(t *testing.T, url string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	return ch
}
