package routes_test

import (
	"reflect"
	"testing"

	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
)

func TestSendsMarkersAloneMakeNoQueue(t *testing.T) {
	type sender struct {
		_ listener.Sends[Placed]
		_ listener.Sends[*Placed]
		_ listener.Sends[Tax]
	}
	s, found := routes.Describe(defs(listener.Of[sender]()), routes.Options{})
	if len(found) > 0 || len(s.Queues) > 0 {
		t.Errorf("got %d queues and %v, want none", len(s.Queues), found.Err())
	}
	if len(s.Sends) != 2 || s.Sends[0].Go != reflect.TypeFor[Placed]() || s.Sends[1].Result != reflect.TypeFor[int]() {
		t.Errorf("Sends = %v, want Placed and Tax", s.Sends)
	}
	if size := reflect.TypeFor[sender]().Size(); size != 0 {
		t.Errorf("the markers take %d bytes, want 0", size)
	}
}

func TestInboxTag(t *testing.T) {
	type guarded struct {
		_ listener.Queue         `queue:"guarded"`
		_ listener.Topic[Placed] `inbox:"true"`
		_ listener.Command[Tax]  `inbox:"true"`
		on[Placed]
		answer[Tax]
	}
	s, found := routes.Describe(defs(listener.Of[guarded](), listener.Of[events]()), routes.Options{})
	if len(found) > 0 || len(s.Queues) != 3 {
		t.Fatalf("got %d queues and %v, want 3", len(s.Queues), found.Err())
	}
	for _, q := range s.Queues {
		if got, want := q.Handlers[0].Inbox, q.Name != "q"; got != want {
			t.Errorf("queue %s: Inbox = %v, want %v", q.Name, got, want)
		}
	}
}
