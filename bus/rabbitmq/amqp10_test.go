package rabbitmq_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

func TestHugePropertyFromAMQP10(t *testing.T) { takesHugeProperty(t, rabbittest.URL(t)) }

// takesHugeProperty has an AMQP 1.0 client send what fits in no frame of AMQP 0-9-1.
func takesHugeProperty(t *testing.T, vhostURL string) {
	r := newRig(t, vhostURL, bus.Settings{})
	session := r.sessionOfAMQP10(vhostURL)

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

func (r rig) sessionOfAMQP10(vhostURL string) *amqp10.Session {
	u, err := url.Parse(vhostURL)
	must(r.T, err)
	conn, err := amqp10.Dial(r.ctx, vhostURL, &amqp10.ConnOptions{HostName: "vhost:" + u.Path[1:]})
	must(r.T, err)
	r.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(r.ctx, nil)
	must(r.T, err)
	return session
}

type letter struct {
	publisher.DomainTask `queue:"letters"`
}

type parcel struct {
	publisher.DomainEvent `topic:"parcel"`
}

type postOffice struct {
	_    listener.Task[letter]
	Mail chan string `inject:""`
}

func (p *postOffice) Sort(letter) { p.Mail <- "letter" }

type depot struct {
	_ listener.Queue `queue:"parcels"`
	_ listener.Topic[parcel]
}

func (*depot) Store(parcel) {}

func TestAMessageThatTheBrokerCannotDeliverStopsOnlyItsQueue(t *testing.T) {
	t.Parallel()
	vhost, mail := rabbittest.URL(t), make(chan string, 1)
	r := newRig(t, vhost, bus.Settings{})
	for start := range 2 {
		log := hosttest.NewLog(t)
		h, err := hostbuilder.New().WithURL(vhost).WithLogger(log.Logger).RegisterDependencies(fx.Supply(mail)).
			AddListeners(listener.Of[postOffice](), listener.Of[depot]()).Start()
		must(t, err)
		if start == 0 {
			sender, err := r.sessionOfAMQP10(vhost).NewSender(r.ctx, "/queues/parcels", nil)
			must(t, err)
			m := amqp10.NewMessage([]byte("{}"))
			m.Properties = &amqp10.MessageProperties{ContentType: new(strings.Repeat("x", 300))}
			must(t, sender.Send(r.ctx, m, nil))
		}
		hosttest.Eventually(t, "only that queue is down, and Health says why", func() bool {
			health := fmt.Sprint(h.Health())
			return strings.Contains(health, "AMQP 1.0") && !strings.Contains(health, "letters") && len(log.Lines("connection of its own", "parcels")) > 0
		})
		must(t, h.Publisher().Publish(r.ctx, letter{}))
		hosttest.Receive(t, mail)
		connects := len(log.Lines("connected to RabbitMQ"))
		time.Sleep(2 * time.Second) // in which that queue would have cut it again
		hosttest.Equal(t, "times that the shared connections were made", len(log.Lines("connected to RabbitMQ")), connects)
		must(t, h.Close())
	}
}
