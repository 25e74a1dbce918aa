package minornijn_test

import (
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

const auditQueue = "Minor.Nijn.Audit.CommandQueue"

type ReplayEventsCommand struct {
	publisher.DomainCommand[replayResult] `queue:"Minor.Nijn.Audit.CommandQueue" timeout:"30s"`
	ExchangeName                          string
}

type replayResult struct{ NumberOfEvents int }

type rebuild struct {
	_ listener.Queue            `queue:"rebuild"`
	_ listener.Topic[LoanEvent] `exchange:"replay"`

	books chan int
}

func (r *rebuild) OnLoan(e LoanEvent) { r.books <- e.Books }

// replayExchange declares it as the audit service does.
func (p *peer) replayExchange() {
	p.t.Helper()
	hosttest.Must(p.t, p.ExchangeDeclare("replay", "topic", false, true, false, false, nil))
}

func TestReplayOfTheAuditServiceArrives(t *testing.T) {
	for _, first := range []string{"CSharp", "Go"} {
		t.Run(first, func(t *testing.T) {
			p, r := newPeer(t), &rebuild{books: make(chan int, 1)}
			if first == "CSharp" {
				p.replayExchange()
			}
			h, err := p.builder().DeclareExchange("replay", bus.Topic, hostbuilder.Transient, hostbuilder.AutoDelete).
				AddListeners(listener.OfFunc(func() *rebuild { return r })).Start()
			hosttest.Must(t, err)
			defer h.Close()

			p.commandQueue(auditQueue)
			commands, answered := p.read(auditQueue), make(chan error, 1)
			hosttest.Must(t, publisher.SendFunc(t.Context(), h.Publisher(), ReplayEventsCommand{ExchangeName: "replay"},
				func(_ replayResult, err error) { answered <- err }))
			d := hosttest.Receive(t, commands)
			p.send("", d.ReplyTo, `{"NumberOfEvents":1}`, amqp.Publishing{Type: "Task`1", CorrelationId: d.CorrelationId})
			hosttest.Must(t, hosttest.Receive(t, answered))

			p.replayExchange()
			p.send("replay", "loan.made", `{"Books":4}`, amqp.Publishing{Type: "LoanEvent", CorrelationId: "c"})
			hosttest.Equal(t, "the replayed event", hosttest.Receive(t, r.books), 4)
		})
	}
}

func TestReplayThatCannotArriveIsRefused(t *testing.T) {
	p := newPeer(t)
	p.commandQueue(auditQueue)
	h, err := p.builder().DeclareExchange("replay", bus.Topic).AddListeners(listener.Of[rebuild]()).Start()
	hosttest.Must(t, err)
	defer h.Close()
	for _, exchange := range []string{"replay", "library"} {
		_, err := publisher.Send(t.Context(), h.Publisher(), ReplayEventsCommand{ExchangeName: exchange})
		if hosttest.Mentions(t, err, exchange, "hostbuilder.AutoDelete"); !errors.Is(err, bus.ErrRefused) {
			t.Errorf("a replay into %q gives %v, want ErrRefused", exchange, err)
		}
	}
}

func TestDurableDeclarationOfTheReplayExchangeNamesTheFlags(t *testing.T) {
	p := newPeer(t)
	p.replayExchange()
	_, err := p.builder().DeclareExchange("replay", bus.Topic).AddListeners(listener.Of[rebuild]()).Start()
	hosttest.Mentions(t, err, `"replay"`, "hostbuilder.Transient")
}
