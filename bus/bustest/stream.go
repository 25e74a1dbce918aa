package bustest

import (
	"time"

	"github.com/nijn/nijn/bus"
)

var streamPromises = []promise{
	{"Stream", "a stream's first reader begins at the oldest and goes on into live messages; Replayed tells them apart", func(r *rig) {
		s, ids := r.stream(), numbers(200)
		r.record(ids[:100]...)
		s.Prefetch = 7
		c := r.open(s)
		r.record(ids[100:]...)
		for i, id := range ids {
			d := r.hold(c, id)[0]
			equal(r, "Replayed of "+id, d.Replayed, i < 100)
			d.Ack()
		}
		r.ok("Health", c.Health())
	}},
	{"StreamMessage", "a stream keeps a message's address, exact time, text headers and body", func(r *rig) {
		s, m := r.stream(), fullMessage("a")
		m.Expiration = ""
		r.publish(m)
		d := r.next(r.open(s))
		text, _ := d.Headers.Text("kept")
		equal(r, "the message", []string{d.Origin(), d.Key(), d.Name, d.ID, d.CorrelationID, d.ContentType, text, string(d.Body)},
			[]string{events, "a", m.Name, m.ID, m.CorrelationID, m.ContentType, "yes", string(m.Body)})
		equal(r, "Time", d.Time().UnixNano(), sentAt.UnixNano())
	}},
	{"StreamResumes", "a reader gets what the one before it has not settled", func(r *rig) {
		s := r.stream()
		r.record("1", "2", "3", "4")
		s.Workers = 4
		c := r.open(s)
		held := r.hold(c, "1", "2", "3", "4")
		held[3].Ack()
		held[1].Ack()
		held[0].Ack()
		r.close(c)
		held[2].Ack()
		r.bus = r.dial(bus.Settings{})
		c = r.open(s)
		equal(r, "the second reader's messages", r.take(c, 1), []string{"3"})
		r.close(c)
		r.record("5")
		r.hold(r.open(s), "5")
	}},
	{"StreamRedelivered", "Redelivered says that a stream's reader has had the message before, and did not settle it", func(r *rig) {
		s := r.stream()
		r.record("1")
		for _, want := range []bool{false, true} {
			c := r.open(s)
			equal(r, "Redelivered", r.hold(c, "1")[0].Redelivered, want)
			r.close(c)
		}
	}},
	{"StreamStandby", "a stream has one reader at a time; the others stand by in good health, with a zero History", func(r *rig) {
		s := r.stream()
		r.record("1", "2", "3")
		active := r.open(s)
		held := r.hold(active, "1", "2")
		standby := r.open(s)
		r.idle(held[0], standby)
		r.ok("the standby's Health", standby.Health())
		equal(r, "the standby's State", standby.State(), bus.State{Standby: true})
		equal(r, "the standby's History", standby.History(), bus.History{})
		active.Stop()
		r.idle(held[0], standby)
		held[0].Ack()
		r.close(active)
		r.record("4")
		r.hold(standby, "2", "3", "4")
	}},
	{"StreamPositions", "readers with different Position queues neither take turns nor share a place", func(r *rig) {
		s := r.stream()
		r.record("1", "2")
		r.take(r.open(s), 2)
		r.hold(r.open(streamAt("other.position")), "1", "2")
	}},
	{"StreamMove", "Move settles a stream's message as Ack does, and the stream keeps it", func(r *rig) {
		s, parked := r.stream(), quorum("log.error")
		s.Topology.Queues = append(s.Topology.Queues, parked)
		r.record("1", "2")
		c := r.open(s)
		r.ok("Move", r.hold(c, "1")[0].Move(parked.Name, nil))
		r.close(c)
		equal(r, "the moved message's Key", r.hold(r.consume(parked), "1")[0].Key(), "1")
		r.hold(r.open(s), "2")
		s.HistoryOnly = true
		equal(r, "the history", r.drain(r.open(s)), []string{"1", "2"})
	}},
	{"RetentionConflict", conflictRule, func(r *rig) {
		r.stream()
		for argument, keep := range map[string]bus.Retention{
			"x-max-age":          {MaxAge: 2 * retention.MaxAge, MaxBytes: retention.MaxBytes},
			"x-max-length-bytes": {MaxAge: retention.MaxAge, MaxBytes: 2 * retention.MaxBytes},
		} {
			other := streamAt(position).Topology
			other.Queues[0].Retention = keep
			equal(r, "the argument", errorAs[*bus.ConflictError](r, "Declare", r.bus.Declare(r.ctx, other)).Argument, argument)
		}
	}},
}

const position = "log.position"

var retention = bus.Retention{MaxAge: time.Hour, MaxBytes: 1 << 30}

// streamAt subscribes to the stream "log", which takes every event.
func streamAt(position string) bus.Subscription {
	q := classic("log", "#")
	q.Kind, q.Retention, q.Position = bus.Stream, retention, position
	return subscription(q, ordered(quorum(position)))
}

// stream declares the stream, and returns a subscription to it.
func (r *rig) stream() bus.Subscription {
	r.t.Helper()
	s := streamAt(position)
	r.declare(s.Topology.Queues...)
	return s
}

func (r *rig) open(s bus.Subscription) bus.Consumer {
	r.t.Helper()
	c, err := r.bus.Consume(r.ctx, s)
	r.ok("Consume", err)
	return c
}

// record publishes events, stamped with the time that it returns.
func (r *rig) record(ids ...string) time.Time {
	r.t.Helper()
	now := time.Unix(0, time.Now().UnixNano())
	msgs := make([]bus.Message, len(ids))
	for i, id := range ids {
		msgs[i] = event(id)
		msgs[i].Headers = bus.Headers{bus.HeaderTime: now.UnixNano()}
	}
	r.publish(msgs...)
	return now
}

// eventually polls for what the contract gives no signal of.
func (r *rig) eventually(what string, done func() bool) {
	r.t.Helper()
	for tick := time.Tick(5 * time.Millisecond); !done(); {
		receive(r, what, tick)
	}
}
