package minornijn_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

type tally struct {
	_ listener.Queue `queue:"tally"`
	_ listener.Topic[LoanEvent]

	books chan int
}

func (c *tally) OnLoan(e LoanEvent) { c.books <- e.Books }

func TestEventWithNoIDInBothLogAndQueueRunsOnce(t *testing.T) {
	p, c := newPeer(t), &tally{books: make(chan int, 16)}
	h, err := p.builder().AddListeners(listener.OfFunc(func() *tally { return c })).WithAuditLog().Replay(host.Replay{}).CreateHost()
	hosttest.Must(t, err)
	defer h.Close()
	hosttest.Must(t, h.RegisterListeners(t.Context()))
	hosttest.Must(t, p.Confirm(false))
	confirms := p.NotifyPublish(make(chan amqp.Confirmation, 1))
	lend := func(books int, correlationID string) {
		p.send("library", "loan.made", fmt.Sprintf(`{"Books":%d}`, books), amqp.Publishing{Type: "LoanEvent", CorrelationId: correlationID})
		hosttest.Equal(t, "confirmed", hosttest.Receive(t, confirms).Ack, true)
	}
	const first, second = "473624bd-8036-4d3b-b052-2e22d768f9ca", "0b9d1c52-7a43-4e0f-8c55-6f1e2d3a4b5c"
	lend(1, first)
	lend(2, first)

	hosttest.Must(t, h.StartListening(t.Context()))
	hosttest.Must(t, h.WaitCaughtUp(t.Context()))
	lend(3, first) // the same conversation, and a new event
	lend(1, second)
	lend(9, second)
	var got []int
	for last := 0; last != 9; {
		last = hosttest.Receive(t, c.books)
		got = append(got, last)
	}
	hosttest.Equal(t, "the events handled", got, []int{1, 2, 3, 1, 9})
}
