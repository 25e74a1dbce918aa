package host_test

import (
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/hosttest"
	"github.com/nijn/nijn/internal/rabbittest"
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
	h, log := startAt(t, url, serve[busy](s))
	other := otherClient(t, url)
	for name, headers := range map[string]amqp.Table{"crowd": crowd, "deep": deep, "full": full} {
		hosttest.Must(t, other.Publish("nijn", "note.made", false, false, amqp.Publishing{Headers: headers, Body: []byte(`{"Text":"` + name + `"}`)}))
		if raw, _ := s.expect("busy:" + name)[0].Headers.Text("nijn-unreadable"); len(raw) < 200 {
			t.Errorf("%s: the handler got %d bytes of the headers, want them as they came", name, len(raw))
		}
	}
	hosttest.Must(t, h.Close())
	awaitLength(t, other, "busy.error", 3)
	hosttest.Equal(t, "lost connections", len(log.Lines("waiting for RabbitMQ")), 0)
}
