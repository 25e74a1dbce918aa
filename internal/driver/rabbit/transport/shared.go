package transport

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
)

// sharedChannel is a channel that all senders of one kind share. It is opened when
// first needed, and again after it has closed.
type sharedChannel[C interface{ IsClosed() bool }] struct {
	link    *link
	open    func(*Connection) (C, error)
	current atomic.Pointer[C]
	opening singleflight.Group
}

func (l *sharedChannel[C]) get(ctx context.Context) (C, error) {
	var none C
	for {
		if c := l.current.Load(); c != nil && !(*c).IsClosed() {
			return *c, nil
		}
		conn, err := l.link.get(ctx)
		if err != nil {
			return none, err
		}
		select {
		case opened := <-l.opening.DoChan("", func() (any, error) { return nil, l.reopen(conn) }):
			if opened.Err != nil {
				return none, fmt.Errorf("open a channel: %w", opened.Err)
			}
		case <-ctx.Done():
			return none, fmt.Errorf("open a channel: %w", ctx.Err())
		}
	}
}

func (l *sharedChannel[C]) reopen(conn *Connection) error {
	if c := l.current.Load(); c != nil && !(*c).IsClosed() {
		return nil
	}
	c, err := l.open(conn)
	if err == nil {
		l.current.Store(&c)
	} else if conn.Gone() {
		return nil // the waiters go on to the next connection
	}
	return err
}
