package transport

import (
	"fmt"
	"log/slog"
	"path"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestDeclaringAgainKeepsNothingMore(t *testing.T) {
	b, err := New(Config{URLs: []string{rabbittest.URL(t)}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	for _, instance := range []string{"a", "b", "c"} {
		queues := []bus.Queue{{Name: "q", Kind: bus.Classic}, {Name: instance, Temporary: true}}
		if err := b.Declare(t.Context(), bus.Topology{Queues: queues}); err != nil {
			t.Fatal(err)
		}
	}
	if got := b.duties(); len(got) != 1 {
		t.Errorf("the bus keeps %d topologies, want 1", len(got))
	}
}

func TestRedeclareNeedsOneChannel(t *testing.T) {
	node, vhost := rabbittest.Shared(t), rabbittest.URL(t)
	url := node.NewUser(t, vhost, ".*")
	node.LimitChannels(t, url, 8)
	b, err := New(Config{URLs: []string{url}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	for i := range 20 {
		if err := b.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{{Name: fmt.Sprint("q", i), Kind: bus.Classic}}}); err != nil {
			t.Fatal(err)
		}
	}
	if err := node.API(t.Context(), "DELETE", "queues/"+path.Base(vhost)+"/q7", nil, nil); err != nil {
		t.Fatal(err)
	}
	conn, err := b.Receiving(t.Context())
	if err == nil {
		err = b.redeclare(conn)
	}
	if err == nil {
		_, err = b.Count(t.Context(), conn, "q7")
	}
	if err != nil {
		t.Errorf("%v; want the deleted queue back, over the same connection", err)
	}
}
