package rabbitmq

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

const (
	knockName        = "nijn.Knock"
	positionPrefetch = 64

	// The broker does not tell a consumer that it stands by. So it waits for a
	// delivery: briefly if another was there before it, and long if none was.
	patienceOfLatecomer = 150 * time.Millisecond
	patienceOfFirst     = 2 * time.Second
)

// position is a session's claim on a position queue, which is both lock and
// store. The broker delivers to one consumer only, and that one reads the
// stream. It always leaves the newest message unacknowledged, so that the
// broker hands that to the heir.
//
// The claim has a channel of its own, or a multiple ack for the stream would
// take in the record too. Whichever of the two closes ends the other.
type position struct {
	session *session
	ch      *transport.Channel
	granted chan struct{} // closed at the first delivery
	echoed  chan struct{} // signalled when the knock with the id echo arrives
	echo    string
	late    bool // the queue had a consumer already

	mu     sync.Mutex
	newest record
}

func (s *session) claimPosition(ctx context.Context) (*position, error) {
	ch, err := s.ch.Conn.OpenChannel()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(s.alive, func() { _ = ch.Close() })
	if err := ch.Qos(positionPrefetch, 0, false); err != nil {
		return nil, err
	}
	before, err := ch.QueueDeclarePassive(s.full.position, true, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	incoming, err := ch.Consume(s.full.position, consumerTag, false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	p := &position{
		session: s, ch: ch, late: before.Consumers > 0,
		granted: make(chan struct{}), echoed: make(chan struct{}, 1), echo: rand.Text(),
	}
	s.bus.Spawn(func() { s.fail(fmt.Errorf("position queue %q: %w", s.full.position, p.keepNewest(incoming))) })

	// Only a delivery shows whose turn it is, so the queue must not be empty.
	id := s.reader.id
	if s.reader.knocked {
		id = ""
	}
	if err := p.knock(ctx, id); err != nil {
		return nil, err
	}
	s.reader.knocked = true
	return p, nil
}

func (p *position) knock(ctx context.Context, id string) error {
	return p.publish(ctx, bus.Message{Name: knockName, ID: id})
}

// publish uses the publishing connection, or an alarm would block all acks.
func (p *position) publish(ctx context.Context, m bus.Message) error {
	m.RoutingKey = p.session.queue.Position
	if err := p.session.bus.Publish(ctx, m); err != nil {
		return fmt.Errorf("write to position queue %q: %w", p.session.full.position, err)
	}
	return nil
}

// keepNewest runs until the claim is lost, and says why it was.
func (p *position) keepNewest(incoming <-chan amqp.Delivery) error {
	var held uint64
	for d := range incoming {
		var r record
		if d.Type == recordName {
			var err error
			if r, err = parseRecord(d.Body); err != nil {
				return err
			}
		}
		spare := d.DeliveryTag
		p.mu.Lock()
		if held == 0 || !p.newest.newerThan(&r) {
			p.newest, held, spare = r, spare, held
		}
		p.mu.Unlock()
		if spare == 0 {
			close(p.granted)
		} else {
			_ = p.ch.Ack(spare, false) // a failure closes incoming
		}
		switch d.MessageId {
		case p.session.reader.id:
			p.session.reader.unopposed.Store(true)
		case p.echo:
			wait.Signal(p.echoed)
		}
	}
	if p.ch.IsClosed() {
		return p.ch.Reason()
	}
	return errCancelled
}

// isOurs reports whether the turn is this session's from the start.
func (p *position) isOurs(ctx context.Context) (bool, error) {
	patience := patienceOfFirst
	if p.late {
		patience = patienceOfLatecomer
	}
	select {
	case <-p.granted:
		return true, nil
	case <-time.After(patience):
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// read returns the newest record, or a zero one. It knocks, to know when it has seen them all.
func (p *position) read(ctx context.Context) (record, error) {
	if err := p.knock(ctx, p.echo); err != nil {
		return record{}, err
	}
	select {
	case <-p.echoed:
	case <-ctx.Done():
		return record{}, context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.newest, nil
}
