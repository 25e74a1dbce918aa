package minornijn_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

func TestMain(m *testing.M) { os.Exit(hosttest.Main(m)) }

type LoanEvent struct {
	publisher.DomainEvent `topic:"loan.made"`
	Books                 int
	Period                time.Duration
}

type ExtendCommand struct {
	publisher.DomainCommand[time.Duration] `queue:"extend" timeout:"30s"`
	Days                                   int
}

type Remind struct {
	publisher.DomainTask `queue:"remind"`
}

type tooLong struct{ Most time.Duration }

func (*tooLong) Error() string { return "too long" }
func init()                    { exceptions.Register[*tooLong]("Library.TooLongException") }

type heard struct {
	LoanEvent
	listener.Info
}

type desk struct {
	_ listener.Queue `queue:"desk" retry:"10ms"`
	_ listener.Topic[LoanEvent]
	_ listener.Command[ExtendCommand]

	heard chan heard
}

func (d *desk) OnLoan(ctx context.Context, e LoanEvent) error {
	d.heard <- heard{e, listener.Delivery(ctx)}
	if e.Books == 0 {
		return errors.New("no books")
	}
	return nil
}

func (*desk) Extend(c ExtendCommand) (time.Duration, error) {
	if c.Days > 7 {
		return 0, fmt.Errorf("extend: %w, %w", &tooLong{time.Hour}, io.EOF)
	}
	return time.Duration(c.Days) * 24 * time.Hour, nil
}

// peer plays a Minor.Nijn service on an empty vhost.
type peer struct {
	*amqp.Channel
	t   *testing.T
	url string
}

func newPeer(t *testing.T) *peer {
	t.Parallel()
	p := &peer{t: t, url: rabbittest.URL(t)}
	conn, err := amqp.Dial(p.url)
	hosttest.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	p.Channel, err = conn.Channel()
	hosttest.Must(t, err)
	return p
}

func (p *peer) builder() *hostbuilder.Builder {
	return hostbuilder.New().WithURL(p.url).WithExchange("library").WithCompat("minor-nijn").WithLogger(hosttest.NewLog(p.t).Logger)
}

// startDesk starts the Go side.
func (p *peer) startDesk() (*host.MicroserviceHost, <-chan heard) {
	p.t.Helper()
	d := &desk{heard: make(chan heard, 8)}
	h, err := p.builder().AddListeners(listener.OfFunc(func() *desk { return d })).Start()
	hosttest.Must(p.t, err)
	p.t.Cleanup(func() { _ = h.Close() })
	return h, d.heard
}

func (p *peer) eventQueue(name string) {
	p.t.Helper()
	hosttest.Must(p.t, p.ExchangeDeclare("library", "topic", false, false, false, false, nil))
	_, err := p.QueueDeclare(name, true, false, false, false, nil)
	hosttest.Must(p.t, err)
	hosttest.Must(p.t, p.QueueBind(name, "loan.*", "library", false, nil))
}

func (p *peer) commandQueue(name string) {
	p.t.Helper()
	_, err := p.QueueDeclare(name, false, true, false, false, nil)
	hosttest.Must(p.t, err)
}

func (p *peer) read(queue string) <-chan amqp.Delivery {
	p.t.Helper()
	deliveries, err := p.Consume(queue, "", true, false, false, false, nil)
	hosttest.Must(p.t, err)
	return deliveries
}

var stamp = time.UnixMilli(1_750_000_000_123)

func (p *peer) send(exchange, key, body string, m amqp.Publishing) {
	p.t.Helper()
	m.Timestamp, m.Body = time.Unix(stamp.UnixMilli(), 0), []byte(body)
	hosttest.Must(p.t, p.Publish(exchange, key, false, false, m))
}

func (p *peer) call(body string) amqp.Delivery {
	p.t.Helper()
	q, err := p.QueueDeclare("", false, true, true, false, nil)
	hosttest.Must(p.t, err)
	replies := p.read(q.Name)
	p.send("", "extend", body, amqp.Publishing{Type: "ExtendCommand", CorrelationId: "call", ReplyTo: q.Name})
	reply := hosttest.Receive(p.t, replies)
	hosttest.Equal(p.t, "the reply's correlation id", reply.CorrelationId, "call")
	return reply
}
