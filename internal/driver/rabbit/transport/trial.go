package transport

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/singleflight"

	"github.com/nijn/nijn/bus"
)

// trial is where a message is sent to learn if the broker objects. It goes on a
// channel that nobody shares, in a transaction that is rolled back, so no queue gets it.
type trial struct{ exchange, key, userID string }

func trialOf(m *bus.Message) trial {
	if m.Exchange == "" {
		return trial{"", "nijn.trial", m.UserID} // a direct reply would not wait for the transaction
	}
	return trial{m.Exchange, m.RoutingKey, m.UserID}
}

// try sends a body of that size. The error is for an outage.
func (b *Client) try(conn *Connection, t trial, size int) (objection *amqp.Error, err error) {
	ch, err := conn.BorrowChannel(b.Life)
	if err != nil {
		return nil, err
	}
	defer ch.Close()
	if err := ch.Tx(); err != nil {
		return nil, err
	}
	_ = ch.Publish(t.exchange, t.key, false, false, amqp.Publishing{UserId: t.userID, Body: make([]byte, size)}) // if it fails, so does the rollback
	if ch.TxRollback() == nil {
		return nil, nil
	}
	if objection = Objection(ch.Reason()); objection == nil {
		return nil, ch.Reason()
	}
	return objection, nil
}

// shareTrial runs do once for all who ask the same at one time.
func (c *Connection) shareTrial(ctx context.Context, askers *singleflight.Group, question string, do func() error) error {
	if err := c.admit(ctx); err != nil {
		return err
	}
	select {
	case answer := <-askers.DoChan(question, func() (any, error) { return nil, do() }):
		return answer.Err
	case <-ctx.Done():
		if alarm := c.alarm.Load(); alarm != nil {
			return fmt.Errorf("%w: %w", alarm, ctx.Err())
		}
		return fmt.Errorf("find out whether the broker takes the message: %w", ctx.Err())
	}
}
