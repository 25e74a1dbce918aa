package lock

import (
	"crypto/rand"
	"errors"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// seat is a subscription to a lock's queue, on the connection's common channel or on one of its own.
type seat struct {
	ch       *transport.Channel
	common   *transport.CommonChannel // nil if the channel is its own
	tag      string
	incoming <-chan amqp.Delivery
	late     bool // the queue had a consumer already

	leaving sync.Once
	vacated chan struct{}
}

func takeSeat(client *transport.Client, conn *transport.Connection, queue string, alone bool) (s *seat, err error) {
	s = &seat{tag: "nijn.lock." + rand.Text(), vacated: make(chan struct{})}
	if !alone {
		if s.common, err = client.Common(conn, queue); err != nil {
			return nil, err
		}
	}
	if s.common == nil {
		if s.ch, err = conn.OpenChannel(); err != nil {
			return nil, err
		}
		if err = s.subscribe(client.Names.Full(queue)); err != nil {
			_ = s.ch.Close() // if it is still open
		}
		return s, err
	}

	s.ch = s.common.Channel
	s.common.Asking.Lock()
	defer s.common.Asking.Unlock()
	err = s.subscribe(client.Names.Full(queue))
	if e, ok := errors.AsType[*amqp.Error](err); ok && e.Server && e.Code != amqp.ConnectionForced {
		client.KeepApart(queue) // or each new attempt would cost the others their locks
	}
	return s, err
}

func (s *seat) subscribe(queue string) error {
	if err := s.ch.Qos(prefetch, 0, false); err != nil {
		return err
	}
	before, err := s.ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	if err != nil {
		return err
	}
	s.late = before.Consumers > 0
	s.incoming, err = s.ch.Consume(queue, s.tag, false, false, false, false, nil)
	return err
}

// leave ends the subscription. Its requests fail only if the channel is gone, which ends it too.
func (s *seat) leave() {
	s.leaving.Do(func() {
		if s.common == nil {
			_ = s.ch.Close()
			return
		}
		s.common.Asking.Lock()
		_ = s.ch.Cancel(s.tag, false)
		s.common.Asking.Unlock()
		<-s.vacated
	})
}

// vacate is called behind the last delivery, with the tag of the one in hand, or 0.
func (s *seat) vacate(held uint64) {
	if s.common != nil && held != 0 {
		_ = s.ch.Nack(held, false, true)
	}
	close(s.vacated)
}
