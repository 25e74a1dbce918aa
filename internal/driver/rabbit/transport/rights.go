package transport

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// The broker refuses a message that its user may not send by closing the
// channel, which leaves everyone else's messages on it in doubt. So a connection
// tries each exchange and user id before it first uses them.

// keysMatterFor is how long each routing key is tried as well, after a topic permission has refused one.
const keysMatterFor = 10 * time.Minute

// rights is what a connection has found that it may send.
type rights struct {
	granted        knownNames
	keysMatterTill atomic.Pointer[time.Time]
}

// learn reads why a channel was closed.
func (r *rights) learn(reason *amqp.Error, shared bool) {
	if shared {
		r.granted.forget() // a right has been taken away, or an exchange deleted
	}
	if reason.Code == amqp.AccessRefused && strings.Contains(reason.Reason, "access to topic") {
		r.keysMatterTill.Store(new(time.Now().Add(keysMatterFor)))
	}
}

// neededFor names the right that m needs.
func (r *rights) neededFor(m *bus.Message) string {
	key := ""
	if till := r.keysMatterTill.Load(); till != nil && m.Exchange != "" && time.Now().Before(*till) {
		key = "key " + m.RoutingKey
	}
	if key == "" && m.UserID == "" {
		return m.Exchange
	}
	return fmt.Sprintf("\n%q %q %q", m.Exchange, m.UserID, key)
}

// checkRights fails with [bus.ErrRefused] if the broker would refuse m for its address or user id.
func (b *Client) checkRights(ctx context.Context, conn *Connection, m *bus.Message) error {
	r := &conn.rights
	for right := r.neededFor(m); !r.granted.has(right); right = r.neededFor(m) {
		if err := b.checkExchange(ctx, conn, m.Exchange); err != nil {
			return err
		}
		trial := trialOf(m)
		err := conn.shareTrial(ctx, &r.granted.looking, right, func() error {
			objection, err := b.try(conn, trial, 0)
			switch {
			case objection != nil && objection.Code == amqp.NotFound:
				err = b.lookFor(conn, trial.exchange) // it has been deleted, and may be ours to declare again
			case objection != nil:
				err = Refused(objection)
			}
			if err == nil {
				r.granted.add(right)
			}
			return err
		})
		// If keys have begun to matter, it may have been another sender's that was refused.
		if err != nil && right == r.neededFor(m) {
			return err
		}
	}
	return nil
}
