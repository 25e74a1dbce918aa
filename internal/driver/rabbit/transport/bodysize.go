package transport

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/singleflight"

	"github.com/nijn/nijn/bus"
)

// The broker tells its max_message_size only by closing the channel of a body
// that is over it. So before a connection sends a larger body than it has yet,
// it makes a trial with that size.

const (
	// harmlessBody is taken by any broker that is of use.
	harmlessBody = 4 << 10
	// smallestTrial keeps the trials few for bodies of an ordinary size.
	smallestTrial = 64 << 10
)

// bodyLimit is what a connection knows of max_message_size.
type bodyLimit struct {
	accepted atomic.Int64 // no body up to this size is refused
	exact    atomic.Bool  // and every larger one is
	trying   singleflight.Group
}

var tooLargeText = regexp.MustCompile(`message size \d+ is larger than (?:configured )?max size (\d+)`)

// learn reads why a channel was closed. The text is all that the broker gives.
func (l *bodyLimit) learn(reason *amqp.Error) {
	if m := tooLargeText.FindStringSubmatch(reason.Reason); m != nil {
		limit, _ := strconv.ParseInt(m[1], 10, 64)
		l.accepted.Store(limit)
		l.exact.Store(true)
	}
}

// checkBody fails with [bus.ErrLimit] if the broker would refuse m for its size.
func (b *Client) checkBody(ctx context.Context, conn *Connection, m *bus.Message) error {
	size, limit := len(m.Body), &conn.bodies
	for size > harmlessBody {
		exact, accepted := limit.exact.Load(), limit.accepted.Load()
		if int64(size) <= accepted {
			break
		}
		if exact {
			return fmt.Errorf("%w: the body has %d bytes and the broker's max_message_size is %d; send less, or raise that", bus.ErrLimit, size, accepted)
		}
		trial, tried := trialOf(m), max(size, min(max(size+size/4, smallestTrial), b.settings.MaxBody))
		err := conn.shareTrial(ctx, &limit.trying, "", func() error {
			// The broker checks the size first, so any other objection means that it passed.
			_, err := b.try(conn, trial, tried)
			if err == nil && !limit.exact.Load() {
				limit.accepted.Store(max(limit.accepted.Load(), int64(tried)))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
