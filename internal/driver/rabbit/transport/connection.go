package transport

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// closeTimeout is how long a goodbye to the broker may take.
const closeTimeout = time.Second

// Connection is one AMQP connection, from dial to loss.
type Connection struct {
	amqp      *amqp.Connection
	socket    *socket
	address   address
	alarm     atomic.Pointer[alarm]
	lost      chan *amqp.Error
	blocked   chan amqp.Blocking
	transient transientRule
	exchanges knownNames
	// unlimited are the queues whose delivery limit is -1. The broker logs an error for each wrong guess.
	unlimited knownNames
	bodies    bodyLimit
	rights    rights
	restores  restores

	tally    *channelTally // the client's
	loans    loans
	commonMu sync.Mutex
	common   *CommonChannel
}

// alarm is a spell in which the broker reads nothing from publishers.
type alarm struct {
	reason string
	over   chan struct{}
}

func (a *alarm) Error() string { return fmt.Sprintf("the broker blocks publishers (%s)", a.reason) }

func newConnection(conn *amqp.Connection, sock *socket, a address, tally *channelTally) *Connection {
	return &Connection{
		amqp: conn, socket: sock, address: a, tally: tally,
		loans:   loans{places: make(chan struct{}, maxLoans)},
		lost:    conn.NotifyClose(make(chan *amqp.Error, 1)),
		blocked: conn.NotifyBlocked(make(chan amqp.Blocking, 4)),
	}
}

// watch follows the broker's alarms until the connection or ctx ends, and says why it did.
func (c *Connection) watch(ctx context.Context, log *slog.Logger) error {
	defer c.setAlarm(nil)
	for blocked := c.blocked; ; {
		select {
		case notice, ok := <-blocked:
			switch {
			case !ok:
				blocked = nil
			case notice.Active:
				log.Warn("RabbitMQ blocks publishers", "reason", notice.Reason)
				c.setAlarm(&alarm{notice.Reason, make(chan struct{})})
			default:
				log.Info("RabbitMQ takes publishers again")
				c.setAlarm(nil)
			}
		case reason := <-c.lost:
			if reason == nil {
				reason = amqp.ErrClosed
			}
			return fmt.Errorf("lost the connection to RabbitMQ at %s: %w", c.address, reason)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *Connection) setAlarm(a *alarm) {
	if old := c.alarm.Swap(a); old != nil {
		close(old.over)
	}
}

// admit waits until a message may be written. Holding one back during an alarm
// keeps its outcome known.
func (c *Connection) admit(ctx context.Context) error {
	for a := c.alarm.Load(); a != nil; a = c.alarm.Load() {
		select {
		case <-a.over:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", a, ctx.Err())
		}
	}
	return c.socket.waitForRoom(ctx)
}

func (c *Connection) version3() bool {
	version, _ := c.amqp.Properties["version"].(string)
	return strings.HasPrefix(version, "3.")
}

// CancelsOnAckTimeout reports whether the broker is RabbitMQ 4.3 or later, which
// cancels a consumer that is too slow, and leaves its channel open.
func (c *Connection) CancelsOnAckTimeout() bool {
	version, _ := c.amqp.Properties["version"].(string)
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // an odd version counts as old
	return major > 4 || major == 4 && minor >= 3
}

// Address is the host and port that were dialled.
func (c *Connection) Address() string { return c.address.String() }

// Heartbeat is the interval that the two sides agreed on, or 0 for none.
func (c *Connection) Heartbeat() time.Duration { return c.amqp.Config.Heartbeat }

// PauseReading leaves what the broker sends in the network until resume is
// called. The AMQP client would buffer it without bound. Nothing may wait for
// the broker meanwhile.
func (c *Connection) PauseReading() (resume func()) {
	c.socket.pauses.RLock()
	return c.socket.pauses.RUnlock
}

// Gone reports whether the connection is lost.
func (c *Connection) Gone() bool { return c.amqp.IsClosed() || c.socket.failure() != nil }

func (c *Connection) close() {
	cut := time.AfterFunc(closeTimeout, func() { _ = c.socket.Close() })
	defer cut.Stop()
	_ = c.amqp.Close() // either way the connection is gone
	_ = c.socket.Close()
}
