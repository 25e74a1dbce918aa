package rabbitmq_test

import (
	"net/url"
	"strings"
	"testing"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestHugePropertyFromAMQP10(t *testing.T) { takesHugeProperty(t, rabbittest.URL(t)) }

// takesHugeProperty has an AMQP 1.0 client send what fits in no frame of AMQP 0-9-1.
func takesHugeProperty(t *testing.T, vhostURL string) {
	r := newRig(t, vhostURL, bus.Settings{})
	u, err := url.Parse(vhostURL)
	must(t, err)
	conn, err := amqp10.Dial(r.ctx, vhostURL, &amqp10.ConnOptions{HostName: "vhost:" + u.Path[1:]})
	must(t, err)
	defer conn.Close()
	session, err := conn.NewSession(r.ctx, nil)
	must(t, err)

	parked := r.consume(classic("parked"))
	for _, queues := range [][]bus.Queue{
		{{Name: "q", Kind: bus.Quorum}},
		{{Name: "log", Kind: bus.Stream, Position: "position"}, {Name: "position", Kind: bus.Quorum, Ordered: true}},
	} {
		c := r.consume(append(queues, classic("parked"))...)
		sender, err := session.NewSender(r.ctx, "/queues/"+queues[0].Name, nil)
		must(t, err)
		m := amqp10.NewMessage([]byte("body"))
		m.ApplicationProperties = map[string]any{"huge": strings.Repeat("x", 300_000), "tenant": "shop"}
		must(t, sender.Send(r.ctx, m, nil))

		check := func(d *bus.Delivery) *bus.Delivery {
			t.Helper()
			tenant, _ := d.Headers.Text("tenant")
			if rest, _ := d.Headers.Text("nijn-unreadable"); string(d.Body) != "body" || tenant != "shop" || !strings.Contains(rest, "huge") {
				t.Errorf("got body %q, tenant %q and %.20q as unreadable; want the body, the small header and the start of the huge one", d.Body, tenant, rest)
			}
			return d
		}
		must(t, check(r.next(c)).Move("parked", bus.Headers{bus.HeaderError: strings.Repeat("e", 4<<10)}))
		check(r.next(parked)).Ack()
	}
	r.keptItsConnections()
}
