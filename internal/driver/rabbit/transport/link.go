package transport

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
)

// link keeps one connection open, from first use until the bus closes.
type link struct {
	client *Client
	role   string
	// prepare runs on each new connection before anyone else may use it.
	prepare func(*Connection) error
	start   sync.Once

	reconnects atomic.Int64

	mu      sync.Mutex
	conn    *Connection
	err     error         // why conn is nil
	proven  bool          // it has been up, so a refusal may pass, as on a broker being restored
	changed chan struct{} // closed and replaced at each change
}

func newLink(b *Client, role string, first address, prepare func(*Connection) error) *link {
	return &link{
		client: b, role: role, prepare: prepare,
		err:     fmt.Errorf("not yet connected to RabbitMQ at %s", first),
		changed: make(chan struct{}),
	}
}

// Reconnects implements [bus.Bus].
func (b *Client) Reconnects() int64 {
	return b.sending.reconnects.Load() + b.receiving.reconnects.Load()
}

// now returns the connection if it is up.
func (l *link) now() (*Connection, error) {
	l.start.Do(func() { l.client.Spawn(l.maintain) })
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.client.Life.Err() != nil:
		return nil, bus.ErrClosed
	case l.conn == nil:
		return nil, l.err
	case l.conn.Gone():
		return nil, fmt.Errorf("lost the connection to RabbitMQ at %s", l.conn.address)
	}
	return l.conn, nil
}

// get waits for the connection.
func (l *link) get(ctx context.Context) (*Connection, error) {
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
		case <-l.client.Life.Done():
		case <-ctx.Done():
			return nil, fmt.Errorf("%w; gave up waiting: %w", err, ctx.Err())
		}
	}
}

func (l *link) set(conn *Connection, err error) {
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
	life, log := l.client.Life, l.client.Log.With("connection", l.role)
	retries := NewBackoff()
	var refused error
	for next := 0; life.Err() == nil; next++ {
		addresses := l.client.addresses.current()
		a, endsRound := addresses[next%len(addresses)], (next+1)%len(addresses) == 0
		began := time.Now()
		conn, err := l.connect(a)
		if err == nil {
			log.Info("connected to RabbitMQ", "address", a.String(), "vhost", a.uri.Vhost)
			l.set(conn, nil)
			refused = nil
			err = l.client.attend(life, conn, log)
			retries.Recovered(began)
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
		if retries.Remind() && (l.proven || !errors.As(err, new(refusal))) {
			log.Warn("waiting for RabbitMQ", "address", a.String(), "cause", err.Error())
		}
		if endsRound {
			retries.Wait(life)
		}
	}
}

func (l *link) connect(a address) (*Connection, error) {
	conn, err := l.client.dial(l.client.Life, a, l.role)
	if err != nil {
		return nil, err
	}
	if err := l.prepare(conn); err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}
