package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

const (
	markerName   = "nijn.StreamMarker"
	streamOffset = "x-stream-offset"

	// clockSlack allows for publishers whose clocks are ahead: the broker seeks by time of arrival.
	clockSlack = time.Minute
	// seekPrefetch is small, since each cursor is sent that many messages, however large.
	seekPrefetch = 4
)

// marker is a message that a reader puts in a stream, since the broker does not say where one ends.
type marker struct {
	ID     string `json:"id"`
	Offset int64  `json:"offset"`
}

func isMarker(d *amqp.Delivery) bool { return d.Type == markerName }

func offsetOf(d *amqp.Delivery) int64 {
	offset, _ := bus.Headers(d.Headers).Int(streamOffset)
	return offset
}

// extent is what a stream holds at one moment.
type extent struct {
	end    marker
	oldest int64
	from   int64     // where to begin for Subscription.From
	begins time.Time // of the oldest message that is no marker; zero if there is none
	// replaced says that the stream is not the one that had the earlier marker.
	replaced bool
}

// findExtent attaches its cursors before it
// publishes the marker, so that each of them has something to read.
func (r *Reader) findExtent(ctx context.Context, conn *transport.Connection, earlier marker) (e extent, err error) {
	ch, err := conn.BorrowChannel(ctx)
	if err != nil {
		return e, err
	}
	defer ch.Close()
	v := seeker{ch: ch, stream: r.client.Names.Full(r.stream), err: ch.Qos(seekPrefetch, 0, false)}
	last, first := v.attach("next"), v.attach("first")
	var sought, known <-chan amqp.Delivery
	if !r.start.From.IsZero() {
		sought = v.attach(seekTime(r.start.From))
	}
	if earlier.ID != "" {
		known = v.attach(earlier.Offset)
	}
	if v.err != nil {
		return e, v.err
	}

	e.end.ID = rand.Text()
	err = r.client.Publish(ctx, bus.Message{RoutingKey: r.stream, Name: markerName, ID: e.end.ID, Timestamp: time.Now()})
	if err != nil {
		return e, fmt.Errorf("mark the end of the stream: %w", err)
	}
	isEnd := func(d *amqp.Delivery) bool { return d.MessageId == e.end.ID }
	isNext := func(*amqp.Delivery) bool { return true }
	e.end.Offset = offsetOf(v.find(ctx, last, isEnd))

	oldest := v.find(ctx, first, isNext)
	if e.oldest = offsetOf(oldest); isMarker(oldest) && !isEnd(oldest) {
		oldest = v.find(ctx, first, func(d *amqp.Delivery) bool { return !isMarker(d) || isEnd(d) })
	}
	if m := r.client.Read(oldest); !isMarker(oldest) {
		e.begins = m.Time()
	}
	if e.from = e.oldest; sought != nil {
		e.from = min(offsetOf(v.find(ctx, sought, isNext)), e.end.Offset)
	}
	if known != nil && earlier.Offset >= e.oldest {
		// A cursor beyond the end stays silent.
		e.replaced = earlier.Offset >= e.end.Offset || v.find(ctx, known, isNext).MessageId != earlier.ID
	}
	return e, v.err
}

// beginning is the time to report for a place that is gone.
func (e extent) beginning() time.Time { return cmp.Or(e.begins, time.Now()) }

// seekTime stays after 1970, as the wire has no earlier time.
func seekTime(from time.Time) time.Time {
	return time.Unix(max(1, min(from.Unix(), time.Now().Unix())-int64(clockSlack.Seconds())), 0)
}

// seeker reads a stream at several places. After its first error it does nothing.
type seeker struct {
	ch     *transport.Channel
	stream string
	err    error
}

func (v *seeker) attach(at any) (cursor <-chan amqp.Delivery) {
	if v.err == nil {
		cursor, v.err = v.ch.Consume(v.stream, "", false, false, false, false, amqp.Table{streamOffset: at})
	}
	return cursor
}

func (v *seeker) find(ctx context.Context, cursor <-chan amqp.Delivery, match func(*amqp.Delivery) bool) *amqp.Delivery {
	for v.err == nil {
		select {
		case d, ok := <-cursor:
			switch {
			case !ok:
				v.err = errors.New("the stream went away while its end was sought")
			case match(&d):
				return &d
			default:
				v.err = d.Ack(false)
			}
		case <-ctx.Done():
			v.err = fmt.Errorf("seek the end of the stream: %w", ctx.Err())
		}
	}
	return &amqp.Delivery{}
}
