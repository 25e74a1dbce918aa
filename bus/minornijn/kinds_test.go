package minornijn_test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type archive struct {
	_ listener.Queue `queue:"archive" kind:"stream"`
	_ listener.Topic[LoanEvent]

	books chan int
}

func (a *archive) OnLoan(e LoanEvent) { a.books <- e.Books }

func TestListenFromGoesByMilliseconds(t *testing.T) {
	p := newPeer(t)
	a := &archive{books: make(chan int, 2)}
	h, err := p.builder().AddListeners(listener.OfFunc(func() *archive { return a })).ListenFrom(stamp).CreateHost()
	hosttest.Must(t, err)
	defer h.Close()
	hosttest.Must(t, h.RegisterListeners(t.Context()))
	hosttest.Must(t, p.Publish("library", "loan.made", false, false,
		amqp.Publishing{Type: "LoanEvent", Timestamp: time.Unix(stamp.UnixMilli()-1, 0), Body: []byte(`{"Books":1}`)}))
	p.send("library", "loan.made", `{"Books":2}`, amqp.Publishing{Type: "LoanEvent"})

	hosttest.Must(t, h.StartListening(t.Context()))
	hosttest.Equal(t, "the first event handled", hosttest.Receive(t, a.books), 2)
}

type mailer struct {
	_ listener.Task[Remind] `retry:"none"`

	reminded chan struct{}
}

func (m *mailer) Remind(Remind) { close(m.reminded) }

type Forget struct {
	publisher.DomainTask `queue:"remind"`
}

// The reply address that guards C# must not make a task look like a command, which is never parked.
func TestTaskStaysATask(t *testing.T) {
	env := hosttest.InMemory(t, testbus.WithSettings(minornijn.Settings(bus.Settings{})))
	defer env.Bus.Close()
	m := &mailer{reminded: make(chan struct{})}
	h := env.Start(hostbuilder.New().WithCompat("minor-nijn").AddListeners(listener.OfFunc(func() *mailer { return m })))
	hosttest.Must(t, h.Publisher().Publish(t.Context(), Remind{}, Forget{}))
	hosttest.Receive(t, m.reminded)
	hosttest.Equal(t, "the parked task", env.Take("remind.error", 1)[0].Name, "Forget")
}
