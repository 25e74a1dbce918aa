package transport

import (
	"context"
	"errors"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// shipment is some messages and what has become of each.
type shipment struct {
	msgs    []bus.Message
	parcels []parcel
	// leftOut is set for copies, which go without any that is over a limit. It gets the cause.
	leftOut *error
}

type parcel struct {
	fate    fate
	confirm *amqp.DeferredConfirmation // set while one is awaited
}

type fate uint8

const (
	notSent fate = iota
	inDoubt
	stored
	unrouted
	oversized
	nacked
)

// newShipment takes messages with logical names, and leaves them as they are.
func (b *Client) newShipment(msgs []bus.Message) shipment {
	if b.settings.Prefix != "" {
		msgs = slices.Clone(msgs)
		for i := range msgs {
			b.address(&msgs[i])
		}
	}
	return shipment{msgs: msgs, parcels: make([]parcel, len(msgs))}
}

// address gives m the exchange and key that it has on the wire.
func (b *Client) address(m *bus.Message) {
	b.Names.Qualify(m)
	if m.Exchange == "" {
		m.Exchange = b.Names.Direct()
	}
}

// collect waits for the broker's answer to one message, if that is under way.
func (s shipment) collect(ctx context.Context, ch *confirmChannel, i int) error {
	p := &s.parcels[i]
	if p.confirm == nil {
		return nil
	}
	if !p.confirm.Acked() {
		if _, err := p.confirm.WaitContext(ctx); err != nil {
			if alarm := ch.Conn.alarm.Load(); alarm != nil {
				return fmt.Errorf("%w: %w", alarm, err)
			}
			return fmt.Errorf("no confirm from the broker: %w", err)
		}
	}
	acked := p.confirm.Acked()
	p.confirm = nil
	switch {
	case acked && ch.takeReturn(keyOf(&s.msgs[i])):
		p.fate = unrouted
	case acked:
		p.fate = stored
	case ch.IsClosed(): // a closing channel nacks all that it has under way
		return ch.Reason()
	default:
		p.fate = nacked
	}
	return nil
}

// result is what the sender is told, given the error that ended the shipping.
func (s shipment) result(cause error) error {
	var count [nacked + 1]int
	var unroutedAt, nackedAt []int
	for i, p := range s.parcels {
		switch count[p.fate]++; p.fate {
		case unrouted:
			unroutedAt = append(unroutedAt, i)
		case nacked:
			nackedAt = append(nackedAt, i)
		}
	}
	switch {
	case errors.Is(cause, bus.ErrRefused):
		return cause
	case Objection(cause) != nil:
		return Refused(cause)
	case cause != nil && count[notSent] == len(s.parcels):
		return unsent(cause)
	case cause != nil:
		return fmt.Errorf("%w (%d of %d confirmed): %w", bus.ErrUnknownOutcome, count[stored], len(s.parcels), cause)
	case nackedAt != nil:
		return &bus.RefusedError{Indexes: nackedAt, Unrouted: unroutedAt}
	case unroutedAt != nil:
		return &bus.UnroutedError{Indexes: unroutedAt}
	case count[oversized] > 0:
		return *s.leftOut
	}
	return nil
}
