package chaos

import (
	"context"
	"log/slog"
	"path"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// readStreamFromAnotherNode has a stream whose one replica is on the last node, and a reader that begins with the first.
func readStreamFromAnotherNode(t *testing.T, nodes []*rabbittest.Node) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	vhost := path.Base(nodes[0].NewVhost(t))
	var urls []string
	for _, n := range nodes {
		urls = append(urls, n.URL()+vhost)
	}
	conn, err := amqp.Dial(urls[len(urls)-1])
	must(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	must(t, err)
	_, err = ch.QueueDeclare("log", true, false, false, false, amqp.Table{
		"x-queue-type": "stream", "x-initial-cluster-size": 1, "x-stream-max-segment-size-bytes": 32 << 20,
	})
	must(t, err)

	open := func(urls ...string) *rabbitmq.Bus {
		b, err := rabbitmq.New(rabbitmq.Config{URLs: urls, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
		must(t, err)
		t.Cleanup(func() { _ = b.Close() })
		return b
	}
	log := bus.Subscription{Queue: "log", Topology: bus.Topology{Queues: []bus.Queue{
		{Name: "log.position", Kind: bus.Quorum, Ordered: true}, {Name: "log", Kind: bus.Stream, Position: "log.position"},
	}}}
	if _, err := open(urls[0]).Consume(ctx, log); err == nil || !strings.Contains(err.Error(), "add a replica") {
		t.Errorf("with only a node that has no replica, Consume = %v; want the fix", err)
	}

	first, heir := open(urls...), open(urls...)
	reader, err := first.Consume(ctx, log)
	must(t, err)
	standby, err := heir.Consume(ctx, log)
	must(t, err)
	for _, turn := range []struct {
		id     string
		reader bus.Consumer
	}{{"for the first", reader}, {"for its heir", standby}} {
		must(t, first.Publish(ctx, bus.Message{RoutingKey: "log", ID: turn.id}))
		select {
		case d := <-turn.reader.Deliveries():
			if d.Ack(); d.ID != turn.id {
				t.Errorf("got the message %s, want the one %s", d.ID, turn.id)
			}
		case <-ctx.Done():
			t.Fatalf("the message %s did not come: %v", turn.id, turn.reader.Health())
		}
		must(t, turn.reader.Close(ctx))
	}
	if n := first.Reconnects() + heir.Reconnects(); n > 0 {
		t.Errorf("%d shared connections were made again, want none", n)
	}
}
