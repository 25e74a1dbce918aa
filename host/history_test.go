package host_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

type chronicle struct {
	_   listener.Queue `queue:"chronicle" kind:"stream" retry:"10ms"`
	_   listener.Topic[noted]
	Spy *spy `inject:""`
}

func (l *chronicle) On(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "read", n.Text) }

func stamped(key, name, text string, at time.Time) bus.Message {
	m := foreign(key, name, `{"Text":"`+text+`"}`)
	m.ID, m.Headers = text, bus.Headers{bus.HeaderTime: at.UnixNano()}
	return m
}

func replayedFlags(calls []call) (flags []bool) {
	for _, c := range calls {
		flags = append(flags, c.Replayed)
	}
	return flags
}

func TestAStreamResumesAndGoesBack(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, from := newSpy(t, nil), time.Now()
		h := e.Start(serve[chronicle](s))
		hosttest.Must(t, h.WaitCaughtUp(t.Context()))
		e.Put(stamped("note.made", "Noted", "before", from.Add(-1)), stamped("note.made", "Noted", "at", from))
		hosttest.Equal(t, "replayed", replayedFlags(s.expect("read:before", "read:at")), []bool{false, false})
		hosttest.Must(t, h.Close())

		e.Put(stamped("note.made", "Noted", "missed", from.Add(1)))
		h = e.Start(serve[chronicle](s))
		s.expect("read:missed")
		hosttest.Must(t, h.Close())

		h = e.Start(serve[chronicle](s).ListenFrom(from))
		hosttest.Must(t, h.WaitCaughtUp(t.Context()))
		hosttest.Equal(t, "handled once caught up", len(s.calls), 2)
		note(t, h, "live")
		hosttest.Equal(t, "replayed", replayedFlags(s.expect("read:at", "read:missed", "read:live")), []bool{true, true, false})
		hosttest.Must(t, h.Close())

		e.Start(serve[chronicle](s).ListenFrom(from.Add(-time.Hour)))
		e.Log.Await("not kept as far back")
	})
}

func TestAStreamsFailuresRetryAndParkOutsideIt(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, from := newSpy(t, failOn("bad")), time.Now()
		h := e.Create(serve[chronicle](s))
		hosttest.Must(t, h.RegisterListeners(t.Context()))
		note(t, h, "bad")
		hosttest.Must(t, h.StartListening(t.Context()))
		hosttest.Equal(t, "replayed", replayedFlags(s.expect("read:bad", "read:bad")), []bool{true, true})
		hosttest.Equal(t, "key", header(e.Take("chronicle.error", 1)[0], "nijn-routing-key"), "note.made")
		note(t, h, "good")
		s.expect("read:good")
		hosttest.Must(t, h.Close())

		mended := newSpy(t, nil)
		note(t, e.Start(serve[chronicle](mended).ListenFrom(from)), "live")
		mended.expect("read:bad", "read:good", "read:live")
	})
}

type latecomer struct {
	_   listener.Queue        `queue:"latecomer" retry:"none"`
	_   listener.Topic[noted] `topic:"note.#"`
	Spy *spy                  `inject:""`
}

func (l *latecomer) On(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "late", n.Text) }

func TestAReplayNeedsAnAuditLog(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		err := e.Create(serve[latecomer](newSpy(t, nil)).Replay(host.Replay{})).StartListening(t.Context())
		hosttest.Mentions(t, err, "NIJN_AUDIT_LOG")
	})
}

func TestAReplayOfTheAuditLog(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		bystander, s, at := newSpy(t, nil), newSpy(t, nil), time.Now()
		first := e.Start(serve[single](bystander).WithAuditLog())
		e.Put(
			stamped("note.made", "Noted", "early", at.Add(-1)), stamped("note.made", "Noted", "wanted", at),
			stamped("note.torn", "Noted", "topic", at), stamped("note.made.x", "Jotted", "name", at),
			stamped("other.made", "Noted", "unsubscribed", at), stamped("note.made.x", "Noted", "late", at.Add(5)),
		)
		bystander.expect("single:early", "single:wanted")

		h := e.Start(serve[latecomer](s).Replay(host.Replay{From: at, Until: at.Add(5), Names: []string{"Noted"}, Topics: []string{"*.made.#"}}))
		hosttest.Must(t, h.WaitCaughtUp(t.Context()))
		hosttest.Must(t, h.Health())
		note(t, first, "live")
		hosttest.Equal(t, "replayed", replayedFlags(s.expect("late:wanted", "late:live")), []bool{true, false})
		bystander.expect("single:live")
		hosttest.Equal(t, "parked", len(e.Log.Lines("parked")), 0)
	})
}

func TestAReplayJoinsItsQueueWithNoGapAndNoRepeat(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		const n = 600
		p := e.Start(hostbuilder.New().WithAuditLog()).Publisher()
		s := newSpy(t, nil)
		s.calls = make(chan call, 2*n)
		h := e.Create(serve[latecomer](s).Replay(host.Replay{}))
		var want []string
		send := func(count int) error {
			var errs error
			for range count {
				want = append(want, "late:"+strconv.Itoa(len(want)))
				errs = errors.Join(errs, p.Publish(t.Context(), noted{Text: strconv.Itoa(len(want) - 1)}))
			}
			return errs
		}
		hosttest.Must(t, send(n/3))
		hosttest.Must(t, h.RegisterListeners(t.Context()))
		hosttest.Must(t, send(n/3)) // these are in both
		sent := make(chan error)
		go func() { sent <- send(n / 3) }()
		hosttest.Must(t, errors.Join(h.StartListening(t.Context()), hosttest.Receive(t, sent)))
		s.expect(want...)
	})
}

func TestWaitIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSpy(t, func(call) error { time.Sleep(time.Minute); return nil })
		h, began := hosttest.InMemory(t).Start(serve[single](s)), time.Now()
		note(t, h, "a")
		hosttest.Must(t, h.WaitIdle(t.Context(), 5*time.Second))
		hosttest.Equal(t, "waited", time.Since(began).Round(time.Second), 65*time.Second)
	})
}
