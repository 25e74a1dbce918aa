package hostbuilder

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

func configFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nijn.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFileThenEnvironmentThenCode(t *testing.T) {
	t.Setenv("NIJN_CONFIG", configFile(t, `
prefix: file
exchange_name: file
command_timeout: 1s
redis_url: redis://:s3cret@cache
queues: {q: {prefetch: 1}}
routes: {m: {queue: file}}`))
	t.Setenv("NIJN_EXCHANGE_NAME", "env")
	t.Setenv("NIJN_COMMAND_TIMEOUT", "2s")
	c := New().WithCommandTimeout(3*time.Second).Route(bus.Route{Message: "m", Queue: "code"}).
		DeclareQueue("q", Queue{Prefetch: 2, Retry: []time.Duration{}, Temporary: true, NoAck: true, PerInstance: true}).hostConfig()
	if redis := New().gather().settings.RedisURL.Reveal(); c.Mistakes != nil || redis != "redis://:s3cret@cache" {
		t.Errorf("mistakes = %v, Redis = %q", c.Mistakes.Err(), redis)
	}
	wantText(t, fmt.Sprintf("%v", c), "{env topic false false} 3s", " file 1m0s", "[{m  file   0s} {m  code   0s}]",
		`map[prefetch:1] []} {DeclareQueue("q") q map[ack:false durable:false instance:true prefetch:2 retry:none]`)

	if c := New().WithConfigFile(configFile(t, "prefix: other")).hostConfig(); c.Settings.Prefix != "other" || c.Routes != nil {
		t.Errorf("WithConfigFile gives prefix %q and routes %v, want its file alone", c.Settings.Prefix, c.Routes)
	}
}

func TestProductionFileGivesWayToTheBus(t *testing.T) {
	path := configFile(t, `
password_file: missing
redis_url_file: missing
tls_ca_file: missing
prefix: Shop
exchange_name: shop
start_timeout: 7s`)
	t.Setenv("NIJN_CONFIG", path)
	if c := New().WithBus(memoryBus(t)).hostConfig(); c.StartTimeout != time.Minute {
		t.Errorf("start timeout = %v, so NIJN_CONFIG was read", c.StartTimeout)
	}
	c := New().WithBus(memoryBus(t)).WithConfigFile(path).hostConfig()
	if c.Mistakes != nil || c.StartTimeout != 7*time.Second || c.Settings.Prefix != "" || c.Settings.Exchange.Name != "nijn" {
		t.Errorf("got %v, %v, %+v", c.Mistakes.Err(), c.StartTimeout, c.Settings)
	}
}

func TestFileAndRouteMistakesComeTogether(t *testing.T) {
	_, err := New().WithConfigFile(configFile(t, "pasword: s3cret\nport: x\nroutes: {a: {topic: 'a.*'}}")).Route(
		bus.Route{Queue: "q"},
		bus.Route{Message: "b", Queue: "q", Exchange: "e"},
		bus.Route{Message: "c", Exchange: "amq.x", Name: "a\nb", Timeout: 5},
	).CreateHost()
	wantText(t, fmt.Sprint(err), "8 mistakes", "nijn.yaml:1", "nijn.yaml:2, port", `nijn.yaml:3, message "a": topic`,
		"names no message", "both a queue and an exchange", `exchange starts with "amq."`, "control character", `timeout has "5ns"`)
}

func TestConnectDeclaresAndRoutes(t *testing.T) {
	shared := testbus.New()
	t.Cleanup(func() { _ = shared.Close() })
	got, err := New().WithBus(shared).WithConfigFile(configFile(t, `
exchanges: {audit: fanout}
queues:
  trail: {concurrency: 3, bindings: [{exchange: audit}]}
  tuned: {prefetch: 5, rate: 1/s, breaker: [5, 1m], timeout: 1s}
  cache: {instance: true, bindings: [{exchange: audit}]}
routes: {m: {queue: jobs}}
handlers: {Billing.OnPaid: {step: 1}}`)).DeclareQueue("jobs", Queue{}).Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if queues := slices.Sorted(slices.Values(shared.Queues())); !slices.Equal(queues, []string{"jobs", "trail"}) {
		t.Errorf("queues = %q, want jobs and trail", queues)
	}
	if err := got.Publish(t.Context(), bus.Message{Exchange: "audit"}); err != nil {
		t.Errorf("Publish to the declared exchange: %v", err)
	}
	if routes := got.Settings().Routes; len(routes) != 1 || routes[0].Queue != "jobs" || shared.Settings().Routes != nil {
		t.Errorf("routes = %v, and on the shared bus %v", routes, shared.Settings().Routes)
	}
}

func TestConnectReportsWhatNeedsAHost(t *testing.T) {
	_, err := New().WithBus(memoryBus(t)).WithRedisURL("redis://:s3cret@cache").
		UsePublishMiddleware(func(ctx context.Context, _ []bus.Message, next func(context.Context) error) error { return next(ctx) }).
		Connect(t.Context())
	wantText(t, fmt.Sprint(err), "2 mistakes", "WithRedisURL", "publisher.Use")

	t.Setenv("NIJN_REDIS_URL", "redis://:s3cret@cache")
	var log bytes.Buffer
	_, err = New().WithURL("amqp://" + silentBroker(t)).WithStartTimeout(time.Millisecond).
		WithLogger(slog.New(slog.NewTextHandler(&log, nil))).Connect(t.Context())
	wantText(t, fmt.Sprint(err, &log), "NIJN_REDIS_URL", "need a host")
}

func TestExchangeFlagsFromFileAndCode(t *testing.T) {
	d, err := New().WithBus(memoryBus(t)).WithConfigFile(configFile(t, `
exchanges:
  replay: {durable: False, auto-delete: true}
  plain: {type: fanout, durable: true, auto_delete: false}
  both: {durable: false}`)).DeclareExchange("both", bus.Direct, AutoDelete).Describe()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []bus.Exchange{
		{Name: "replay", Kind: bus.Topic, Transient: true, AutoDelete: true},
		{Name: "plain", Kind: bus.Fanout},
		{Name: "both", Kind: bus.Direct, Transient: true, AutoDelete: true},
	} {
		if !slices.Contains(d.Topology.Exchanges, want) {
			t.Errorf("exchanges = %+v, want %+v among them", d.Topology.Exchanges, want)
		}
	}

	_, err = New().WithBus(memoryBus(t)).WithConfigFile(configFile(t, "exchanges: {replay: {durable: no}}")).CreateHost()
	wantText(t, fmt.Sprint(err), "nijn.yaml:1: durable is neither true nor false")
}
