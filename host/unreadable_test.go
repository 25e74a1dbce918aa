package host_test

import (
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// The broker delivers these, and the AMQP client alone would drop its connection at each.
func TestHeadersThatTheClientCannotRead(t *testing.T) {
	t.Parallel()
	crowd, deep := amqp.Table{}, amqp.Table{"leaf": true}
	for i := range 8200 {
		crowd[strconv.Itoa(i)] = true
	}
	for range 33 {
		deep = amqp.Table{"in": deep}
	}
	const overhead = 8 + 14 + 4 + 7
	full := amqp.Table{"h": strings.Repeat("x", 128<<10-overhead)}

	url := rabbittest.URL(t)
	s := newSpy(t, func(call) error { return errBroken })
	h, _ := startAt(t, url, serve[busy](s))
	hosttest.Must(t, h.Close())
	other := otherClient(t, url)
	send := func(headers amqp.Table) {
		hosttest.Must(t, other.Publish("nijn", "note.made", false, false, amqp.Publishing{Headers: headers, Body: []byte("{}")}))
	}
	// A full frame overflows once the broker adds its count of deliveries.
	send(full)
	awaitLength(t, other, "busy", 1)
	// RabbitMQ 3 adds it to the first delivery too, which ends this connection as well as Close does.
	taker, err := amqp.Dial(url)
	hosttest.Must(t, err)
	ch, err := taker.Channel()
	hosttest.Must(t, err)
	_, _, _ = ch.Get("busy", false)
	_ = taker.Close()
	send(crowd)
	send(deep)

	h, log := startAt(t, url, serve[busy](s))
	for _, c := range s.expect("busy:", "busy:", "busy:") {
		if raw, _ := c.Headers.Text("nijn-unreadable"); len(raw) < 200 {
			t.Errorf("the handler got %d bytes of the headers, want them as they came", len(raw))
		}
	}
	hosttest.Must(t, h.Close())
	awaitLength(t, other, "busy.error", 3)
	hosttest.Equal(t, "lost connections", len(log.Lines("waiting for RabbitMQ")), 0)
}
