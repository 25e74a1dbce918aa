package chaos

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// readStreamFromAnotherNode takes a stream's replica from the node that its readers connect to.
func readStreamFromAnotherNode(t *testing.T, nodes []*rabbittest.Node) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	vhost := path.Base(nodes[0].NewVhost(t))
	var urls []string
	for _, n := range nodes {
		urls = append(urls, n.URL()+vhost)
	}
	open := func(urls ...string) *rabbitmq.Bus {
		b, err := rabbitmq.New(rabbitmq.Config{URLs: urls, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
		must(t, err)
		t.Cleanup(func() { _ = b.Close() })
		return b
	}
	log := bus.Subscription{Queue: "log", Topology: bus.Topology{Queues: []bus.Queue{
		{Name: "log.position", Kind: bus.Quorum, Ordered: true}, {Name: "log", Kind: bus.Stream, Position: "log.position"},
	}}}
	first, heir := open(urls...), open(urls...)
	reader, err := first.Consume(ctx, log)
	must(t, err)
	passes := func(id string, to bus.Consumer) {
		t.Helper()
		must(t, first.Publish(ctx, bus.Message{RoutingKey: "log", ID: id}))
		for got := ""; got != id; {
			select {
			case d := <-to.Deliveries():
				d.Ack()
				got = d.ID
			case <-ctx.Done():
				t.Fatalf("the message %s did not come: %v", id, to.Health())
			}
		}
	}
	passes("from the first node", reader)

	_, err = nodes[0].Ctl(ctx, "eval", fmt.Sprintf(`ok = rabbit_stream_queue:delete_replica(<<%q>>, <<"log">>, node()).`, vhost))
	must(t, err)
	passes("after its replica has gone", reader)
	if _, err := open(urls[0]).Consume(ctx, log); err == nil || !strings.Contains(err.Error(), "add a replica") {
		t.Errorf("with only a node that has no replica, Consume = %v; want the fix", err)
	}
	standby, err := heir.Consume(ctx, log)
	must(t, err)
	must(t, reader.Close(ctx))
	passes("for the heir", standby)
	if n := first.Reconnects() + heir.Reconnects(); n > 0 {
		t.Errorf("%d shared connections were made again, want none", n)
	}
}
