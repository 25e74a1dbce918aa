package transport

import (
	"log/slog"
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
