package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/envelope"
)

// A message that is put off carries the time at which it may run, and goes round
// its queue's delay queues until then. Where order matters it waits in place.

const (
	// maxLater is also the longest delay of a retry.
	maxLater = 30 * 24 * time.Hour
	// No message goes round a delay below shortestRound. One below briskRound
	// would take a long wait round so often that it is only a last resort.
	shortestRound, briskRound, longWait = time.Second, 10 * time.Second, time.Minute
	// breather is the wait of a message that asks for none twice in a row, and would otherwise spin.
	breather = 100 * time.Millisecond
	// atOnce is the Wait of a message that is held only because it cannot be moved.
	atOnce = time.Millisecond
)

var errCommandLater = errors.New("its handler returned listener.Later, but a command cannot wait; make it a task")

// asLater returns the longest wait that err asks for, if it asks for any, and whether that is all it says.
func asLater(err error) (wait time.Duration, asked, only bool) {
	only = !exceptions.IsPermanent(err)
	for _, leaf := range envelope.Leaves(err) {
		later, ok := leaf.(delivery.Later) //nolint:errorlint // a leaf wraps nothing
		wait, asked, only = max(wait, time.Duration(later)), asked || ok, only && ok
	}
	return wait, asked, only
}

// failOrPutOff takes the error of a handler that was called for j.
func (p *Pipeline) failOrPutOff(j *Job, h *handler, err error) {
	switch wait, asked, only := asLater(err); {
	case !asked:
		j.fail(h, err)
	case j.isCommand || j.isAnswered():
		j.fail(h, fmt.Errorf("%w: %v", errCommandLater, err)) //nolint:errorlint // so that no caller takes it for its own Later
	case wait > maxLater:
		j.fail(h, exceptions.Permanent(fmt.Errorf("%w, but listener.Later waits 30 days at most; schedule a new message with publisher.After", err)))
	case only && wait == 0 && j.Past.PutOff:
		p.putOff(j, h, breather)
	case only:
		p.putOff(j, h, wait)
	default:
		j.fail(h, err)
		p.keepWaiting(j, wait)
	}
}

// putOff leaves h, and the steps behind it, for the message's next run.
func (p *Pipeline) putOff(j *Job, h *handler, wait time.Duration) {
	if p.keepWaiting(j, wait); h.Step > 0 {
		j.chain = chainBroken
	}
}

func (p *Pipeline) keepWaiting(j *Job, wait time.Duration) {
	if !j.isPutOff() || wait > j.later {
		j.later, j.notBefore = wait, p.clock.Now().Add(wait)
	}
}

func (j *Job) isPutOff() bool { return !j.notBefore.IsZero() }

// observed is the message for observers. One that has been put off in place gets
// the header that a moved one has, so that they can tell it from a first attempt.
func (j *Job) observed() *bus.Message {
	if !j.Past.PutOff || j.message.Headers[bus.HeaderNotBefore] != nil {
		return j.message
	}
	m := *j.message
	m.Headers = bus.Headers{bus.HeaderNotBefore: j.ctx.Clock.Now().UnixNano()}
	maps.Copy(m.Headers, j.message.Headers)
	return &m
}

// comeBack is the verdict on a message that is to run again, with no attempt used.
// It goes through the delay queue, if one is named, or else to the back of its own.
func (p *Pipeline) comeBack(j *Job, outcome Outcome, delayQueue string) Verdict {
	if q := p.route; (q.Partitioned || q.Ordered) && !q.NoAck {
		return Verdict{Outcome: outcome, Wait: max(j.later, atOnce), NotBefore: j.notBefore, Past: j.nextPast(j.Past.Failed)}
	}
	m, err := p.moveOn(cmp.Or(delayQueue, p.Back()), j, j.Past.Failed)
	if err != nil {
		j.fail(nil, fmt.Errorf("the message has no room for the headers with which it would wait: %w", err))
		return p.park(j)
	}
	return Verdict{Outcome: outcome, move: m}
}

// Back names the queue at whose end a message of this one can wait for another turn.
func (p *Pipeline) Back() string { return cmp.Or(p.route.Returns, p.route.Name) }

// RoundFor names the delay queue that takes the most off a wait, and no more than all. It is empty if none will do.
// crowded says that the message cannot wait in hand instead.
func (p *Pipeline) RoundFor(wait time.Duration, crowded bool) string {
	var longest time.Duration
	for _, delay := range p.route.Retry {
		if delay <= wait {
			longest = max(longest, delay)
		}
	}
	if longest < shortestRound || longest < briskRound && wait >= longWait && !crowded || p.route.InPlace {
		return ""
	}
	return p.route.RetryQueue(longest)
}

// NotBefore returns the time until which m has been put off, if that has yet to come.
func (p *Pipeline) NotBefore(m *bus.Message) (t time.Time, waits bool) {
	if m.Exchange != "" {
		return t, false
	}
	ns, putOff := m.Headers.Int(bus.HeaderNotBefore)
	if !putOff || !p.isOwn(m) || m.Headers[bus.HeaderParkedAt] != nil {
		return t, false
	}
	t = time.Unix(0, ns)
	left := t.Sub(p.clock.Now())
	return t, left > 0 && left <= 2*maxLater // no nijn wrote a later time, even with a clock that is off
}
