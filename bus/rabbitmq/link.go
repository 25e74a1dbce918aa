package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// remindEvery spaces the log lines about one lasting fault.
const remindEvery = 10 * time.Second

// link keeps one connection open, from first use until the bus closes.
type link struct {
	bus       *Bus
	role      string
	addresses []address
	// prepare runs on each new connection before anyone else may use it.
	prepare func(*connection) error
	start   sync.Once

	reconnects atomic.Int64

	mu      sync.Mutex
	conn    *connection
	err     error         // why conn is nil
	proven  bool          // it has been up, so a refusal may pass, as on a broker being restored
	changed chan struct{} // closed and replaced at each change
}

func newLink(b *Bus, role string, addresses []address, prepare func(*connection) error) *link {
	return &link{
		bus: b, role: role, addresses: addresses, prepare: prepare,
		err:     fmt.Errorf("not yet connected to RabbitMQ at %s", addresses[0]),
		changed: make(chan struct{}),
	}
}

// Reconnects returns how many connections have been made again after a loss.
// A bus has one to publish and one to consume, so an outage can add two.
func (b *Bus) Reconnects() int64 {
	return b.sending.reconnects.Load() + b.receiving.reconnects.Load()
}

// now returns the connection if it is up.
func (l *link) now() (*connection, error) {
	l.start.Do(func() { l.bus.spawn(l.maintain) })
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.bus.life.Err() != nil:
		return nil, bus.ErrClosed
	case l.conn == nil:
		return nil, l.err
	case l.conn.gone():
		return nil, fmt.Errorf("lost the connection to RabbitMQ at %s", l.conn.address)
	}
	return l.conn, nil
}

// get waits for the connection.
func (l *link) get(ctx context.Context) (*connection, error) {
	for {
		l.mu.Lock()
		changed, proven := l.changed, l.proven
		l.mu.Unlock()

		conn, err := l.now()
		if err == nil || errors.Is(err, bus.ErrClosed) || !proven && errors.As(err, new(refusal)) {
			return conn, err
		}
		select {
		case <-changed:
		case <-l.bus.life.Done():
		case <-ctx.Done():
			return nil, fmt.Errorf("%w; gave up waiting: %w", err, ctx.Err())
		}
	}
}

func (l *link) set(conn *connection, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if conn != nil && l.proven {
		l.reconnects.Add(1)
	}
	l.conn, l.err, l.proven = conn, err, l.proven || conn != nil
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *link) maintain() {
	life, log := l.bus.life, l.bus.log.With("connection", l.role)
	pace := newPacer()
	var refused error
	for next := 0; life.Err() == nil; next++ {
		a, endsRound := l.addresses[next%len(l.addresses)], (next+1)%len(l.addresses) == 0
		began := time.Now()
		conn, err := l.connect(a)
		if err == nil {
			log.Info("connected to RabbitMQ", "address", a.String(), "vhost", a.uri.Vhost)
			l.set(conn, nil)
			refused = nil
			err = conn.watch(life, log)
			conn.close()
			pace.recovered(began)
		}
		if life.Err() != nil {
			return
		}
		// One node's refusal is final only once the others have been tried.
		if errors.As(err, new(refusal)) {
			refused = err
			l.set(nil, errors.New(err.Error()))
		} else {
			l.set(nil, err)
		}
		if endsRound && refused != nil {
			l.set(nil, refused)
			refused = nil
		}
		if pace.remind() && (l.proven || !errors.As(err, new(refusal))) {
			log.Warn("waiting for RabbitMQ", "address", a.String(), "cause", err.Error())
		}
		if endsRound {
			pace.wait(life)
		}
	}
}

func (l *link) connect(a address) (*connection, error) {
	conn, err := l.bus.dial(l.bus.life, a, l.role)
	if err != nil {
		return nil, err
	}
	if err := l.prepare(conn); err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

// pacer spaces the attempts to mend one thing, and the complaints about it.
type pacer struct {
	backoff  *backoff.ExponentialBackOff
	reminded time.Time
}

func newPacer() *pacer {
	b := backoff.NewExponentialBackOff()
	// With its jitter the longest pause is under a second, so that work
	// resumes within two of the broker's return.
	b.InitialInterval, b.MaxInterval = 20*time.Millisecond, 600*time.Millisecond
	return &pacer{backoff: b}
}

// recovered starts afresh, unless what was mended at the given time broke again at once.
func (p *pacer) recovered(at time.Time) {
	if time.Since(at) > time.Second {
		p.backoff.Reset()
		p.reminded = time.Time{}
	}
}

func (p *pacer) remind() bool {
	due := time.Since(p.reminded) > remindEvery
	if due {
		p.reminded = time.Now()
	}
	return due
}

// wait reports whether it paused in full, before ctx ended.
func (p *pacer) wait(ctx context.Context) bool { return wait.For(ctx, p.backoff.NextBackOff()) }
