package rabbitmq_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
)

func TestStreamReconnectsWithoutGapOrRepeat(t *testing.T) {
	for name, change := range map[string]func(*bus.Subscription){
		"plain":        func(*bus.Subscription) {},
		"from":         func(s *bus.Subscription) { s.From = time.Unix(-5, 0) },
		"history only": func(s *bus.Subscription) { s.HistoryOnly = true },
	} {
		t.Run(name, func(t *testing.T) {
			r := newStreamRig(t, bus.Retention{})
			change(&r.sub)
			r.sub.Prefetch = 50
			r.write(1500)
			p := r.start()
			for first := 0; first < 1500; first += 500 {
				p.settle(first, first+100)
				inHand, _ := p.next()
				p.proxy.Down()
				r.until("the reader notices", func() bool { return p.Health() != nil })
				r.until("it has dropped what it had offered", func() bool { return len(p.Deliveries()) == 0 })
				if inHand.Ack(); inHand.Lost() == nil {
					t.Error("Lost is nil for a delivery from before the outage")
				}
				p.proxy.Up()
				p.settle(first+100, first+500)
			}
			r.until("no history is left", func() bool { return p.History().Left == 0 })
		})
	}
}

func TestStreamCrashRepeatsOnlySinceLastSave(t *testing.T) {
	r := newStreamRig(t, bus.Retention{})
	r.sub.From = time.Now()
	r.write(200)
	ch := r.channel()
	spy, err := ch.QueueDeclare("", false, false, true, false, nil)
	must(t, err)
	must(t, ch.QueueBind(spy.Name, "P.log.position", "P.nijn.direct", false, nil))

	first, standby := r.start(), r.start()
	first.settle(0, 100)
	r.until("the place is saved", func() bool {
		record, _, err := ch.Get(spy.Name, true)
		must(t, err)
		return strings.Contains(string(record.Body), `"next":100,`)
	})
	first.settle(100, 150)
	first.die(1)
	d, id := standby.next()
	if id < 100 || id > 150 {
		t.Fatalf("the standby began at %d, want a saved place from 100 to 150", id)
	}
	d.Ack()
	standby.settle(id+1, 200)
}

func TestStreamReaderYieldsToOneThatMovedOn(t *testing.T) {
	r := newStreamRig(t, bus.Retention{})
	r.write(10)
	first, second := r.start(), r.start()
	first.proxy.Down()
	second.settle(0, 10)
	must(t, second.Close(r.ctx))
	r.write(1)
	first.proxy.Up()
	first.settle(10, 11)
}

func TestStreamCountsWhatADeadReaderMayHaveHadAsReturned(t *testing.T) {
	for name, from := range map[string]time.Time{"resuming": {}, "going back": time.Unix(1, 0)} {
		t.Run(name, func(t *testing.T) {
			r := newStreamRig(t, bus.Retention{})
			r.sub.From = from
			r.write(1)
			for _, want := range []bool{false, true} {
				p := r.start()
				if d, _ := p.next(); d.Redelivered != want {
					t.Errorf("Redelivered = %v, want %v", d.Redelivered, want)
				}
				p.die(0)
			}
		})
	}
}

func TestStreamMadeAnew(t *testing.T) {
	for name, length := range map[string]int{"shorter": 3, "longer": 30} {
		t.Run(name, func(t *testing.T) {
			r := newStreamRig(t, bus.Retention{})
			r.write(10)
			p := r.start()
			p.settle(0, 10)
			must(t, p.Close(r.ctx))
			_, err := r.channel().QueueDelete("P.log", false, false, false)
			must(t, err)
			must(t, r.writer.Declare(r.ctx, r.sub.Topology))
			r.write(length)
			p = r.start()
			p.settle(10, 10+length)
			if p.History().Begins.IsZero() {
				t.Error("Begins is zero, though the saved place is gone")
			}
		})
	}
}

func TestStreamOutlivesDeletedQueues(t *testing.T) {
	for _, queue := range []string{"P.log", "P.log.position"} {
		t.Run(queue, func(t *testing.T) {
			r := newStreamRig(t, bus.Retention{})
			r.write(10)
			p := r.start()
			p.settle(0, 10)
			ch := r.channel()
			_, err := ch.QueueDelete(queue, false, false, false)
			must(t, err)
			r.until("the queue is declared again", func() bool {
				if ch.IsClosed() {
					ch = r.channel()
				}
				_, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
				return err == nil && p.Health() == nil
			})
			must(t, r.writer.Declare(r.ctx, r.sub.Topology)) // the binding may be a moment behind
			r.write(5)
			p.settle(10, 15)
		})
	}
}

func TestStreamSaysWhereItBeginsAfterTruncation(t *testing.T) {
	r := newStreamRig(t, bus.Retention{MaxBytes: 64 << 10})
	p := r.start()
	for first := 0; first < 100; first += 10 {
		r.write(10)
		p.settle(first, first+10)
	}
	if begins := p.History().Begins; !begins.IsZero() {
		t.Errorf("Begins = %v for a reader that kept up, want zero", begins)
	}
	must(t, p.Close(r.ctx))

	r.until("the saved place is dropped", func() bool {
		for range 20 {
			r.write(20)
		}
		history := r.sub
		history.HistoryOnly = true
		c, err := r.writer.Consume(r.ctx, history)
		must(t, err)
		defer c.Close(r.ctx)
		_, oldest := process{streamRig: r, Consumer: c}.next()
		return oldest > 100
	})
	p = r.start()
	d, id := p.next()
	if begins := p.History().Begins; id <= 100 || !begins.Equal(d.Time()) {
		t.Errorf("began at message %d with Begins = %v, want one after 100 and its time, %v", id, begins, d.Time())
	}
}

func TestStreamRefusesRecordOfLaterRelease(t *testing.T) {
	r := newStreamRig(t, bus.Retention{})
	must(t, r.writer.Publish(r.ctx, bus.Message{RoutingKey: "log.position", Name: "nijn.Position", Body: []byte(`{"version":2}`)}))
	if _, err := r.writer.Consume(r.ctx, r.sub); err == nil || !strings.Contains(err.Error(), "upgrade nijn") {
		t.Errorf("Consume = %v, want advice to upgrade", err)
	}
}
