package rabbitmq_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func userWithChannels(t *testing.T, limit int) string {
	node := rabbittest.Shared(t)
	url := node.NewUser(t, rabbittest.URL(t), ".*")
	node.LimitChannels(t, url, limit)
	return url
}

func lockedQueue(name string) []bus.Queue {
	return []bus.Queue{
		{Name: name, Kind: bus.Classic, Lock: name + ".lock"},
		{Name: name + ".lock", Kind: bus.Quorum, Ordered: true},
		{Name: name + ".marks", Kind: bus.Quorum, Ordered: true},
		{Name: name + ".retry", Kind: bus.Classic, Delay: time.Millisecond, Target: name},
	}
}

func TestTwentyQueuesInThirtyChannels(t *testing.T) {
	t.Parallel()
	proxy, url := proxytest.For(t, userWithChannels(t, 30))
	r := newRig(t, url, bus.Settings{})
	consumers := map[string]bus.Consumer{}
	for i := range 20 {
		name := fmt.Sprint("q", i)
		consumers[name] = r.consume(lockedQueue(name)...)
	}
	// Every queue at once stores a mark, retries a call and answers it.
	work := func(round string) {
		var working errgroup.Group
		for name, c := range consumers {
			working.Go(func() error {
				go func() {
					for d := range c.Deliveries() {
						if d.Headers["retried"] == nil {
							_ = d.Move(name+".retry", bus.Headers{"retried": true})
						} else if _ = r.answer(d); d.CorrelationID == name+round {
							return
						}
					}
				}()
				marked := r.Compact(r.ctx, name+".marks", []byte("mark"), func(all [][]byte) []byte { return all[0] })
				called := r.startCall(bus.Message{RoutingKey: name, CorrelationID: name + round, Transient: len(name) == 2, Body: make([]byte, 10_000)})
				return errors.Join(marked, <-called)
			})
		}
		must(t, working.Wait())
	}
	work("before")
	r.keptItsConnections()

	proxy.Cut()
	r.until("both connections", func() bool { return r.Reconnects() >= 2 })
	work("after")
	if n := r.Reconnects(); n != 2 {
		t.Errorf("the bus lost %d connections, want only the 2 that were cut", n)
	}
}

func TestTooFewChannels(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ name, url, want string }{
		{"for the user", userWithChannels(t, 5), "max-channels"},
		{"for a connection", rabbittest.URL(t) + "?channel_max=4", "channel_max"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, tc.url, bus.Settings{})
			must(t, r.Connect(r.ctx))
			first := r.consume(classic("first"))
			var err error
			for i := 0; i < 10 && err == nil; i++ {
				q := classic(fmt.Sprint("q", i))
				_, err = r.Consume(r.ctx, bus.Subscription{Queue: q.Name, Topology: bus.Topology{Queues: []bus.Queue{q}}})
			}
			if err == nil || r.ctx.Err() != nil || !strings.Contains(err.Error(), tc.want) || !strings.Contains(err.Error(), "one for each queue") {
				t.Fatalf("Consume = %v, want it to name %s and what nijn needs, before the deadline", err, tc.want)
			}
			must(t, r.Publish(r.ctx, bus.Message{RoutingKey: "first"}))
			r.next(first).Ack()
		})
	}
}

// Locks share a channel, which has to outlive the fate of any one of them.
func TestLockOutlivesItsNeighbours(t *testing.T) {
	t.Parallel()
	url := rabbittest.URL(t)
	r, heir := newRig(t, url, bus.Settings{}), newRig(t, url, bus.Settings{})
	kept, closed, deleted := r.consume(lockedQueue("kept")...), r.consume(lockedQueue("closed")...), r.consume(lockedQueue("deleted")...)
	must(t, r.Publish(r.ctx, bus.Message{RoutingKey: "kept"}, bus.Message{RoutingKey: "deleted"}))
	inHand, doomed := r.next(kept), r.next(deleted)

	standby := heir.consume(lockedQueue("closed")...)
	must(t, closed.Close(r.ctx))
	must(t, r.Publish(r.ctx, bus.Message{RoutingKey: "closed"}))
	heir.next(standby).Ack()

	_, err := rawChannel(t, url).QueueDelete("deleted.lock", false, false, false)
	must(t, err)
	r.until("the lock to be lost", func() bool { return doomed.Lost() != nil })
	r.next(deleted).Ack()

	if err := inHand.Lost(); err != nil {
		t.Errorf("the other queue lost its delivery: %v", err)
	}
}

func TestRefusedLockKeepsAwayFromTheOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbittest.Shared(t).NewUserWith(t, rabbittest.URL(t), ".*", ".*", "^(good.*|bad|bad.retry)$"), bus.Settings{})
	refused := func() {
		t.Helper()
		_, err := r.Consume(r.ctx, bus.Subscription{Queue: "bad", Topology: bus.Topology{Queues: lockedQueue("bad")}})
		r.fails("Consume", err, bus.ErrRefused, "bad.lock")
	}
	refused()
	good := r.consume(lockedQueue("good")...)
	must(t, r.Publish(r.ctx, bus.Message{RoutingKey: "good"}))
	inHand := r.next(good)
	refused()
	must(t, r.Publish(r.ctx, bus.Message{RoutingKey: "good", ID: "second"}))
	if d := r.next(good); d.ID != "second" || inHand.Lost() != nil {
		t.Errorf("the other queue got %q, and lost its delivery to %v; want it undisturbed", d.ID, inHand.Lost())
	}
}
