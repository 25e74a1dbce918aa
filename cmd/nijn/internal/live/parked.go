package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/driver/rabbit/admin"
	"github.com/nijn/nijn/internal/sidequeue"
)

const (
	// giveBackTimeout also applies after an interrupt.
	giveBackTimeout = time.Minute
	shortCause      = 300
)

// lot is an error queue, open for reading.
type lot struct {
	*admin.Browser
	env    *cli.Env
	broker *cli.Broker
	bodies bodies
	queue  string // the listener's
}

// withLot opens the error queue of a queue. All that work does not remove goes back.
func withLot(ctx context.Context, env *cli.Env, queue string, work func(*lot) error) (hidden bool, err error) {
	l := &lot{env: env}
	l.queue, _ = sidequeue.CutError(strings.TrimSpace(queue))
	if l.broker, err = env.Connect(ctx); err != nil {
		return false, err
	}
	l.bodies = bodiesOn(l.broker)
	l.Browser, err = l.broker.Admin.Browse(ctx, sidequeue.Error(l.queue))
	if errors.Is(err, bus.ErrNoRoute) {
		return false, fmt.Errorf("there is no queue %q; give the name in the listener's queue tag, and check NIJN_PREFIX (now %q) and the vhost",
			sidequeue.Error(l.queue), l.broker.Config.Bus.Prefix)
	} else if err != nil {
		return false, err
	}
	err = work(l)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveBackTimeout)
	defer cancel()
	err = errors.Join(err, l.Close(ctx))
	if l.Shared {
		env.Notef("nijn: another reader is on %s, and what it holds is hidden; run this again when it has gone", sidequeue.Error(l.queue))
	}
	return l.Shared, err
}

// each visits the messages that f picks.
func (l *lot) each(ctx context.Context, f *filter, visit func(*bus.Message, admin.Loan) error) error {
	read := 0
	return l.Each(ctx, func(m *bus.Message, loan admin.Loan) error {
		read++
		l.env.Progressf("read %d of %d", read, l.Total)
		if !f.picks(l.bodies, m, parkedAt) {
			return nil
		}
		return visit(m, loan)
	})
}

// findings makes the exit code say that the work is not complete.
func findings(incomplete bool, err error) error {
	if incomplete && err == nil {
		return cli.ErrFindings
	}
	return err
}

// entry is what a list keeps of a parked message.
type entry struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Key      string    `json:"key"`
	ParkedAt time.Time `json:"parkedAt,omitzero"`
	Attempts int64     `json:"attempts"`
	Cause    string    `json:"cause"`
}

func (b bodies) entry(m *bus.Message) entry {
	labelled := b.label(m)
	attempts, _ := m.Headers.Int(bus.HeaderAttempts)
	cause := cmp.Or(causeOf(m), "(not recorded; see the service's log)")
	if len(cause) > shortCause {
		cause = strings.ToValidUTF8(cause[:shortCause], "") + "…"
	}
	return entry{labelled.ID, labelled.Name, m.Key(), parkedAt(m), attempts, cause}
}

// compare gives the order of parking, which the queue itself loses when it is browsed.
func (a entry) compare(b entry) int {
	return cmp.Or(a.ParkedAt.Compare(b.ParkedAt), cmp.Compare(a.ID, b.ID),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Cause, b.Cause))
}

func causeOf(m *bus.Message) string {
	cause, _ := m.Headers.Text(bus.HeaderError)
	return cause
}

func parkedAt(m *bus.Message) time.Time {
	if ns, ok := m.Headers.Int(bus.HeaderParkedAt); ok {
		return time.Unix(0, ns).UTC()
	}
	return time.Time{}
}
