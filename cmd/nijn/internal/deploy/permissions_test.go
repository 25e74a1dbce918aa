package deploy_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type granted struct{ Configure, Write, Read string }

// limited returns the URL of a user who has just what the tool prints for b.
func limited(t *testing.T, vhostURL string, b *hostbuilder.Builder) string {
	t.Helper()
	g := decode[granted](t, run(t, "permissions", describe(t, b), "--json").Expect(t, 0))
	return rabbittest.Shared(t).NewUserWith(t, vhostURL, g.Configure, g.Write, g.Read)
}

// consume reads a queue by its full name, and declares nothing.
func consume(t *testing.T, url, queue string) (bus.Consumer, error) {
	t.Helper()
	b, err := rabbitmq.New(rabbitmq.Config{URLs: []string{url}, Settings: bus.Settings{Exchange: bus.Exchange{Name: "elsewhere"}}})
	must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return b.Consume(ctx, bus.Subscription{Queue: queue, Workers: 2, Topology: bus.Topology{Queues: []bus.Queue{{Name: queue, Existing: true}}}})
}

func TestServicesRunUnderTheirPermissions(t *testing.T) {
	underEachSetting(t, func(t *testing.T, vhostURL, lead string) {
		s := make(seen, 16)
		startLimited := func(b *hostbuilder.Builder) (*host.MicroserviceHost, string) {
			url := limited(t, vhostURL, b)
			return start(t, b.WithURL(url)), url
		}
		billingURL := limited(t, vhostURL, everything(s))
		billing, err := everything(s).WithURL(billingURL).CreateHost()
		must(t, err)
		t.Cleanup(func() { _ = billing.Close() })
		must(t, billing.RegisterListeners(t.Context()))
		// As a crash would leave it. Like the task that is sent below, it fails and is parked.
		must(t, billing.Publisher().With(publisher.Queue("print+post.quarantine")).Publish(t.Context(), Print{}))
		must(t, billing.StartListening(t.Context()))
		shop, shopURL := startLimited(builder(s, listener.Of[Shop]()))

		must(t, shop.Publisher().Publish(t.Context(), Placed{}, Flushed{}, Print{}))
		if tax, err := publisher.Send(t.Context(), shop.Publisher(), Tax{}); tax != 21 || err != nil {
			t.Fatalf("Send = %d, %v; want 21", tax, err)
		}
		s.await(t, "retried", "streamed", "flushed")
		_, reportURL := startLimited(builder(s, listener.Of[Report]()).Replay(host.Replay{}))
		s.await(t, "reported")

		parked, err := consume(t, vhostURL, lead+"print+post.error")
		must(t, err)
		for i := range 2 {
			select {
			case <-parked.Deliveries():
			case <-time.After(30 * time.Second):
				t.Fatalf("%d of 2 failed tasks were parked", i)
			}
		}
		must(t, billing.Health())

		for _, tc := range []struct{ who, url, queue string }{
			{"billing", billingURL, "report"}, {"billing", billingURL, "billing.error"}, {"billing", billingURL, "nijn.audit"},
			{"shop", shopURL, "tax"}, {"shop", shopURL, "billing"}, {"report", reportURL, "billing"},
		} {
			if _, err := consume(t, tc.url, lead+tc.queue); err == nil || !strings.Contains(err.Error(), "ACCESS_REFUSED") {
				t.Errorf("%s reads queue %q: error = %v, want ACCESS_REFUSED", tc.who, tc.queue, err)
			}
		}
		if err := billing.Publisher().Publish(t.Context(), Placed{}); !errors.Is(err, bus.ErrRefused) {
			t.Errorf("Publish by a service that sends nothing = %v, want ErrRefused", err)
		}
	})
}

// nightly parks and renews nothing, so only its ticks need the right to write.
type nightly struct {
	_ listener.Task[Print] `queue:"night" cron:"@daily" ack:"false" kind:"classic"`
}

func (nightly) On(Print) {}

func TestPermissionsAreNarrow(t *testing.T) {
	for _, tc := range []struct {
		name string
		b    *hostbuilder.Builder
		want granted
	}{
		{"no acks", builder(nil, listener.Of[Report]()), granted{`^(nijn|report|report\.quarantine)$`, `^(amq\.default|report)$`, `^(nijn|report|report\.quarantine)$`}},
		{"cron", builder(nil, listener.Of[nightly]()), granted{`^(night|nijn)$`, `^(amq\.default)$`, `^(night)$`}},
		{"sender", builder(nil, listener.Of[Shop]()), granted{`^(nijn)$`, `^(amq\.default|cache|nijn)$`, `^$`}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := decode[granted](t, run(t, "permissions", describe(t, tc.b), "--json").Expect(t, 0)); got != tc.want {
				t.Errorf("permissions = %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestPermissionsAsText(t *testing.T) {
	t.Setenv("NIJN_VHOST", "my/shop")
	path := describe(t, builder(nil, listener.Of[Shop]()))
	run(t, "permissions", path, "--user", "the shop").Expect(t, 0,
		`rabbitmqctl set_permissions -p my/shop 'the shop' '^(nijn)$' '^(amq\.default|cache|nijn)$' '^$'`, "reaches every queue in the vhost")
	t.Setenv("NIJN_PREFIX", "Todo")
	run(t, "permissions", path).Expect(t, 1, `NIJN_PREFIX is "Todo" here`)
}
