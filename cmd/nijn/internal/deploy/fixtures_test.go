package deploy_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli/clitest"
	"github.com/nijn/nijn/cmd/nijn/internal/deploy"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

type Placed struct {
	publisher.DomainEvent `topic:"order.placed"`
}

type Flushed struct {
	publisher.DomainEvent `exchange:"cache"`
}

type Print struct {
	publisher.DomainTask `queue:"print+post"`
}

type Tax struct {
	publisher.DomainCommand[int] `queue:"tax" timeout:"20s"`
}

// seen is told what handlers have done.
type seen chan string

// secondTime fails the first attempt, so that success has come through a delay queue.
func (s seen) secondTime(ctx context.Context, what string) error {
	if listener.Delivery(ctx).Attempt == 1 {
		return errors.New("not yet")
	}
	s <- what
	return nil
}

func (s seen) await(t *testing.T, all ...string) {
	t.Helper()
	left := map[string]bool{}
	for _, what := range all {
		left[what] = true
	}
	for deadline := time.After(30 * time.Second); len(left) > 0; {
		select {
		case what := <-s:
			delete(left, what)
		case <-deadline:
			t.Fatalf("never handled: %v", left)
		}
	}
}

type Billing struct {
	_ listener.Queue `queue:"billing" retry:"10ms"`
	_ listener.Topic[Placed]
	_ listener.Task[Print] `retry:"none"`
	_ listener.Command[Tax]

	Seen seen `inject:""`
}

func (b *Billing) Bill(ctx context.Context, _ Placed) error { return b.Seen.secondTime(ctx, "retried") }
func (b *Billing) Print(Print) error                        { return errors.New("no paper") }
func (b *Billing) Tax(Tax) (int, error)                     { return 21, nil }

type Ledger struct {
	_ listener.Queue `queue:"ledger" kind:"stream" retry:"10ms"`
	_ listener.Topic[Placed]

	Seen seen `inject:""`
}

func (l *Ledger) Book(ctx context.Context, _ Placed) error { return l.Seen.secondTime(ctx, "streamed") }

type Cache struct {
	_ listener.Queue `queue:"cache" instance:"true"`
	_ listener.Topic[Flushed]

	Seen seen `inject:""`
}

func (c *Cache) Drop(Flushed) { c.Seen <- "flushed" }

type Shop struct {
	_ listener.Sends[Placed]
	_ listener.Sends[Flushed]
	_ listener.Sends[Print]
	_ listener.Sends[Tax]
}

type Report struct {
	_ listener.Queue `queue:"report" ack:"false"`
	_ listener.Topic[Placed]

	Seen seen `inject:""`
}

func (r *Report) Count(Placed) { r.Seen <- "reported" }

func builder(s seen, listeners ...listener.Definition) *hostbuilder.Builder {
	return hostbuilder.New().AddListeners(listeners...).RegisterDependencies(fx.Supply(s)).WithLogger(slog.New(slog.DiscardHandler))
}

// everything has one of each kind of queue.
func everything(s seen) *hostbuilder.Builder {
	return builder(s, listener.Of[Billing](), listener.Of[Ledger](), listener.Of[Cache]()).DeclareExchange("cache", bus.Fanout).WithAuditLog()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func describe(t *testing.T, b *hostbuilder.Builder) (path string) {
	t.Helper()
	d, err := b.Describe()
	must(t, err)
	text, err := d.JSON()
	must(t, err)
	path = filepath.Join(t.TempDir(), "service.json")
	must(t, os.WriteFile(path, text, 0o600))
	return path
}

func start(t *testing.T, b *hostbuilder.Builder) *host.MicroserviceHost {
	t.Helper()
	h, err := b.Start()
	must(t, err)
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func run(t *testing.T, args ...string) clitest.Result {
	t.Helper()
	return clitest.Run(t, deploy.Commands, args...)
}

func decode[T any](t *testing.T, r clitest.Result) (v T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(r.Out), &v))
	return v
}

// underEachSetting runs a test in an empty vhost, which NIJN_URL names.
func underEachSetting(t *testing.T, test func(t *testing.T, vhostURL, lead string)) {
	for _, tc := range []struct{ name, prefix, compat, lead string }{
		{name: "plain"}, {name: "prefix", prefix: "Todo", lead: "Todo."}, {name: "profile", compat: "minor-nijn"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			vhostURL := rabbittest.URL(t)
			t.Setenv("NIJN_URL", vhostURL)
			t.Setenv("NIJN_PREFIX", tc.prefix)
			t.Setenv("NIJN_COMPAT", tc.compat)
			test(t, vhostURL, tc.lead)
		})
	}
}
