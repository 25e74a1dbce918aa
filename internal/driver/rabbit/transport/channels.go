package transport

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A broker can limit the channels of a connection, a user and a node. Only the
// first is negotiated. Over either of the others, it closes the connection.

const (
	// maxLoans is how many channels a connection has open for brief jobs.
	maxLoans = 2
	// loanPatience is when such a job counts as hung, and makes way for the next.
	// It doubles with each that is, since the whole broker may be slow.
	loanPatience = time.Second

	// shortagePatience is how long a channel is waited for when all are in use.
	shortagePatience, shortageLookEvery = 2 * time.Second, 20 * time.Millisecond
	// sharedLimitLasts is how long a client keeps to the channels that it had when others had the rest.
	sharedLimitLasts = 10 * time.Second
)

// shortage says that a limit leaves no channel.
type shortage struct{ cause, fix string }

func (s *shortage) Error() string {
	return fmt.Sprintf("no channel is left: %s; %s. Each instance needs one for each queue that it reads, three for each stream, and up to 10 more", s.cause, s.fix)
}

func isShortage(err error) bool { return errors.As(err, new(*shortage)) }

// channelTally counts a client's channels, and keeps them within a limit that the broker has once enforced.
type channelTally struct {
	mu      sync.Mutex
	open    []*amqp.Channel // some may have closed
	opening int

	refusal *shortage // nil until the broker has named a limit
	limit   int
	share   int // what others left of it
	shareAt time.Time
}

// reserve returns how many channels there are besides the new one.
func (t *channelTally) reserve() (others int, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open = slices.DeleteFunc(t.open, (*amqp.Channel).IsClosed)
	others = len(t.open) + t.opening
	if t.refusal != nil && (others >= t.limit || others >= t.share && time.Since(t.shareAt) < sharedLimitLasts) {
		return others, t.refusal
	}
	t.opening++
	return others, nil
}

var channelLimitText = regexp.MustCompile(`number of channels opened (for user|on node) .* limit of \((\d+)\)`)

// settle ends a reservation, and explains err if a limit is its cause.
func (t *channelTally) settle(others int, ch *amqp.Channel, err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.opening--
	if err == nil {
		t.open = append(t.open, ch)
		return nil
	}
	m := channelLimitText.FindStringSubmatch(err.Error())
	if m == nil {
		return err
	}
	t.refusal = &shortage{"the broker allows this user " + m[2] + " over all its connections", "raise the user's max-channels, and restart"}
	if m[1] == "on node" {
		t.refusal = &shortage{"the broker allows " + m[2] + " on this node", "raise its channel_max_per_node, and restart"}
	}
	if time.Since(t.shareAt) >= sharedLimitLasts {
		t.share = 0
	}
	t.limit, _ = strconv.Atoi(m[2])
	t.share, t.shareAt = max(t.share, others), time.Now()
	return t.refusal
}

// OpenChannel is for a channel that lasts, or that stands in for one. It has no timeout.
func (c *Connection) OpenChannel() (*Channel, error) {
	for began := time.Now(); ; time.Sleep(shortageLookEvery) {
		ch, err := c.tryChannel()
		if err == nil {
			return newChannel(c, ch), nil
		}
		if !isShortage(err) || c.Gone() || time.Since(began) > shortagePatience {
			return nil, err
		}
	}
}

func (c *Connection) tryChannel() (*amqp.Channel, error) {
	if c.Gone() {
		return nil, amqp.ErrClosed
	}
	others, err := c.tally.reserve()
	if err != nil {
		return nil, err
	}
	ch, err := c.amqp.Channel()
	if errors.Is(err, amqp.ErrChannelMax) {
		err = &shortage{fmt.Sprintf("a connection may have %d", c.amqp.Config.ChannelMax), "raise channel_max, on the broker or in the URL"}
	}
	return ch, c.tally.settle(others, ch, err)
}

// loans are the channels that a connection has open for brief jobs.
type loans struct {
	places chan struct{}
	hung   atomic.Int32
}

// BorrowChannel opens a channel for a brief job, in turn with other such jobs.
// ctx bounds the wait for that turn. The caller closes the channel, even if the broker has.
func (c *Connection) BorrowChannel(ctx context.Context) (*Channel, error) {
	l := &c.loans
	select {
	case l.places <- struct{}{}:
	case <-c.socket.closed:
		return nil, amqp.ErrClosed
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for a channel: %w", ctx.Err())
	}
	ch, err := c.OpenChannel()
	if err != nil {
		<-l.places
		return nil, err
	}
	overdue := time.AfterFunc(loanPatience<<min(l.hung.Load(), 3), func() {
		l.hung.Add(1)
		<-l.places
	})
	ch.afterClose = sync.OnceFunc(func() {
		if overdue.Stop() {
			<-l.places
		} else {
			l.hung.Add(-1)
		}
	})
	return ch, nil
}

// CommonChannel is one for many light consumers. Nobody closes it.
type CommonChannel struct {
	*Channel
	// Asking is held for each request, since the AMQP client matches answers only by their type.
	Asking sync.Mutex
}

// Common returns the connection's common channel. It is nil for a queue that was given to [Client.KeepApart].
func (b *Client) Common(conn *Connection, queue string) (*CommonChannel, error) {
	if b.apart.has(queue) {
		return nil, nil
	}
	conn.commonMu.Lock()
	defer conn.commonMu.Unlock()
	if conn.common == nil || conn.common.IsClosed() {
		ch, err := conn.OpenChannel()
		if err != nil {
			return nil, err
		}
		conn.common = &CommonChannel{Channel: ch}
	}
	return conn.common, nil
}

// KeepApart notes that the broker has closed the common channel over a queue.
func (b *Client) KeepApart(queue string) { b.apart.add(queue) }
