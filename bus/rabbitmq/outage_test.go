package rabbitmq_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

const tripwire = "cut the connection here"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// throughTripwire returns a URL for the same broker. The first connection to
// carry the tripwire is cut, before the broker has read it.
func throughTripwire(t *testing.T, direct string) (url string, tripped *atomic.Bool) {
	tripped = new(atomic.Bool)
	return through(t, direct, func(client, server net.Conn) { _, _ = io.Copy(client, server) }, func(server, client net.Conn) {
		for buffer := make([]byte, 64<<10); ; {
			n, err := client.Read(buffer)
			if err != nil || bytes.Contains(buffer[:n], []byte(tripwire)) && !tripped.Swap(true) {
				return
			}
			_, _ = server.Write(buffer[:n])
		}
	}), tripped
}

// through returns a URL for the same broker, with a function to carry the bytes each way.
func through(t *testing.T, direct string, down, up func(to, from net.Conn)) string {
	u, err := url.Parse(direct)
	must(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() { _ = l.Close(); running.Wait() })
	broker := u.Host
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", broker)
		if err != nil {
			return
		}
		defer server.Close()
		running.Go(func() { down(client, server); _ = client.Close() })
		up(server, client)
	}
	running.Go(func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			running.Go(func() { relay(client) })
		}
	})
	u.Host = l.Addr().String()
	return u.String()
}

func underEachPrefix(t *testing.T, test func(*testing.T, context.Context, bus.Settings)) {
	for _, prefix := range []string{"", "Todo"} {
		t.Run("prefix="+prefix, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			test(t, ctx, bus.Settings{Prefix: prefix})
		})
	}
}

func TestStoredCallIsSentAgain(t *testing.T) {
	underEachPrefix(t, func(t *testing.T, ctx context.Context, s bus.Settings) {
		through, tripped := throughTripwire(t, rabbittest.URL(t))
		b := open(t, rabbitmq.Config{Settings: s, URLs: []string{through}})
		c, err := b.Consume(ctx, bus.Subscription{Queue: "q", Topology: bus.Topology{Queues: []bus.Queue{{Name: "q", Kind: bus.Classic}}}})
		must(t, err)
		go func() {
			for d := range c.Deliveries() {
				_ = b.Reply(ctx, d.ReplyTo, bus.Message{CorrelationID: d.CorrelationID, Name: "Answer"})
				d.Ack()
			}
		}()

		_, err = b.Call(ctx, bus.Message{RoutingKey: "q", CorrelationID: "1", UserID: "someone else"})
		if !errors.Is(err, bus.ErrRefused) || errors.Is(err, bus.ErrPending) {
			t.Errorf("Call with a wrong user id = %v, want ErrRefused alone", err)
		}
		reply, err := b.Call(ctx, bus.Message{RoutingKey: "q", CorrelationID: "2", Body: []byte(tripwire)})
		if err != nil || reply.Name != "Answer" || !tripped.Load() {
			t.Errorf("Call = %q, %v, cut: %v; want the answer after a cut", reply.Name, err, tripped.Load())
		}
		if got := b.Reconnects(); got != 1 {
			t.Errorf("Reconnects = %d after one cut, want 1", got)
		}
	})
}

func TestDeclaredIsRestored(t *testing.T) {
	underEachPrefix(t, func(t *testing.T, ctx context.Context, s bus.Settings) {
		node := rabbittest.Shared(t)
		direct := node.NewVhost(t)
		through, _ := throughTripwire(t, direct)
		b := open(t, rabbitmq.Config{Settings: s, URLs: []string{through}})
		must(t, b.Connect(ctx))
		must(t, b.Declare(ctx, bus.Topology{Exchanges: []bus.Exchange{{Name: "x", Kind: bus.Fanout}}}))
		must(t, b.Declare(ctx, bus.Topology{Queues: []bus.Queue{
			{Name: "lasting", Kind: bus.Classic, Bindings: []bus.Binding{{Exchange: "x"}}},
			{Name: "temporary", Temporary: true},
		}}))
		private := bus.Topology{Queues: []bus.Queue{{Name: "private", Temporary: true, Private: true}}}
		c, err := b.Consume(ctx, bus.Subscription{Queue: "private", Topology: private})
		must(t, err)
		must(t, c.Close(ctx))

		lead := direct[len(node.URL()):] + "/"
		if s.Prefix != "" {
			lead += s.Prefix + "."
		}
		for _, path := range []string{"exchanges/" + lead + "x", "queues/" + lead + "lasting", "queues/" + lead + "temporary"} {
			must(t, node.API(ctx, http.MethodDelete, path, nil, nil))
		}
		must(t, b.Publish(ctx, bus.Message{Exchange: "x", Body: []byte(tripwire)}))
		for _, queue := range []string{"temporary", "private"} {
			if err := b.Publish(ctx, bus.Message{RoutingKey: queue}); !errors.Is(err, bus.ErrNoRoute) {
				t.Errorf("Publish to queue %q = %v, want ErrNoRoute", queue, err)
			}
		}
	})
}
