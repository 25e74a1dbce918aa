package redisreply_test

import (
	"context"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

func TestMain(m *testing.M) { os.Exit(hosttest.Main(m)) }

type Echo struct {
	publisher.DomainCommand[string] `queue:"echo" timeout:"30s"`
	Text                            string
	Hold                            bool
}

// Job is always held.
type Job struct {
	publisher.DomainCommand[string] `queue:"jobs" timeout:"30s" expires:"never"`
	Text                            string
}

type Refused struct{ Text string }

func (e *Refused) Error() string { return "refused " + e.Text }
func init()                      { exceptions.Register[*Refused]("redisreply.Refused") }

// worker signals on started for each held command, and then waits for release.
type worker struct {
	_ listener.Command[Echo]
	_ listener.Command[Job]

	started, release chan struct{}
}

func (w *worker) Echo(ctx context.Context, c Echo) (string, error) {
	if c.Hold {
		w.started <- struct{}{}
		select {
		case <-w.release:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	if c.Text == "bad" {
		return "", &Refused{c.Text}
	}
	return c.Text, nil
}

func (w *worker) Job(ctx context.Context, c Job) (string, error) {
	return w.Echo(ctx, Echo{Text: c.Text, Hold: true})
}

// counting counts the replies that go the ordinary way.
type counting struct {
	bus.Bus
	ordinary atomic.Int32
}

func (c *counting) Reply(ctx context.Context, to string, reply bus.Message) error {
	c.ordinary.Add(1)
	return c.Bus.Reply(ctx, to, reply)
}

// instance is a running host.
type instance struct {
	*host.MicroserviceHost
	ordinary *atomic.Int32
	worker   *worker
	replies  *redisreply.Replies
}

// patient keeps a busy machine from sending a reply the ordinary way.
var patient = redisreply.Timeout(20 * time.Second)

func builder(url string, opts ...redisreply.Option) *hostbuilder.Builder {
	return hostbuilder.New().WithRedisURL(url).RegisterDependencies(redisreply.Module(opts...))
}

func start(env *hosttest.Env, b *hostbuilder.Builder) *instance {
	counted, own := &counting{Bus: env.Bus}, *env
	own.Bus = counted
	in := &instance{ordinary: &counted.ordinary}
	in.MicroserviceHost = own.Start(b.RegisterDependencies(fx.Invoke(func(p struct {
		fx.In
		Replies *redisreply.Replies `optional:"true"`
	}) {
		in.replies = p.Replies
	})))
	return in
}

func startWorker(env *hosttest.Env, b *hostbuilder.Builder) *instance {
	w := &worker{started: make(chan struct{}, 8), release: make(chan struct{}, 8)}
	in := start(env, b.AddListeners(listener.OfFunc(func() *worker { return w })))
	in.worker = w
	return in
}

func awaitSubscribed(t *testing.T, want bool, instances ...*instance) {
	t.Helper()
	for _, in := range instances {
		hosttest.Eventually(t, "the subscription follows the server", func() bool { return in.replies.Subscribed() == want })
	}
}

// echo sends one command and returns how many replies went the ordinary way.
func echo(t *testing.T, caller, responder *instance, text string) int32 {
	t.Helper()
	before := responder.ordinary.Load()
	got, err := publisher.Send(t.Context(), caller.Publisher(), Echo{Text: text})
	if err != nil || got != text {
		t.Fatalf("Send(%.20q) = %.20q, %v, want the same text", text, got, err)
	}
	return responder.ordinary.Load() - before
}

// midCall runs disturb while the handler has a command in hand, and checks that the reply still comes.
func midCall(t *testing.T, caller, responder *instance, disturb func()) {
	t.Helper()
	done := make(chan error, 1)
	hosttest.Must(t, publisher.SendFunc(t.Context(), caller.Publisher(), Echo{Text: "held", Hold: true}, func(got string, err error) {
		hosttest.Equal(t, "the reply", got, "held")
		done <- err
	}))
	hosttest.Receive(t, responder.worker.started)
	disturb()
	responder.worker.release <- struct{}{}
	hosttest.Must(t, hosttest.Receive(t, done))
}
