package main

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"
)

const directReplyTo = "amq.rabbitmq.reply-to"

// handWritten is amqp091-go as a careful user writes it. It does not reconnect or retry.
type handWritten struct {
	closers
	url       string
	confirmed *amqp.Channel
	calls     *amqp.Channel
	waiting   mailboxes[[]byte]
}

func openHandWritten(url string) (_ client, err error) {
	c := &handWritten{url: url}
	if c.confirmed, err = c.dial(); err != nil {
		return nil, err
	}
	return c, c.confirmed.Confirm(false)
}

// dial gives each job a connection of its own.
func (c *handWritten) dial() (*amqp.Channel, error) {
	conn, err := amqp.Dial(c.url)
	if err != nil {
		return nil, err
	}
	c.onClose(conn.Close)
	return conn.Channel()
}

func (c *handWritten) Publish(ctx context.Context, orders []order) error {
	confirms := make([]*amqp.DeferredConfirmation, len(orders))
	for i := range orders {
		body, err := json.Marshal(&orders[i])
		if err != nil {
			return err
		}
		confirms[i], err = c.confirmed.PublishWithDeferredConfirm(exchange, eventKey, true, false, eventPublishing(uuid.NewString(), body))
		if err != nil {
			return err
		}
	}
	for _, confirm := range confirms {
		if stored, err := confirm.WaitContext(ctx); !stored {
			return errors.Join(errors.New("an event was not confirmed"), err)
		}
	}
	return nil
}

func (c *handWritten) Consume(workers int, handle func(order)) error {
	return c.work(eventQueue, workers, func(_ *amqp.Delivery, o order) error {
		handle(o)
		return nil
	})
}

func (c *handWritten) work(queue string, workers int, handle func(*amqp.Delivery, order) error) error {
	return c.read(queue, peerPrefetch, workers, nil, func(d *amqp.Delivery) error {
		var o order
		if err := json.Unmarshal(d.Body, &o); err != nil {
			return err
		}
		if err := handle(d, o); err != nil {
			return err
		}
		return d.Ack(false)
	})
}

// read leaves acknowledging to handle.
func (c *handWritten) read(queue string, prefetch, workers int, args amqp.Table, handle func(*amqp.Delivery) error) error {
	ch, err := c.dial()
	if err != nil {
		return err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return err
	}
	const tag = "bench"
	deliveries, err := ch.Consume(queue, tag, false, false, false, false, args)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	faults := make([]error, workers)
	for i := range workers {
		running.Go(func() {
			var d amqp.Delivery // one for all, as its address escapes
			for d = range deliveries {
				if err := handle(&d); err != nil {
					faults[i] = err
				}
			}
		})
	}
	c.onClose(func() error {
		err := ch.Cancel(tag, false)
		running.Wait()
		// Closing only the connection could drop acks that the channel has yet to pass on.
		return errors.Join(err, errors.Join(faults...), ch.Close())
	})
	return nil
}

func (c *handWritten) Serve(handle func(order) order) error {
	out, err := c.dial()
	if err != nil {
		return err
	}
	if c.calls, err = c.dial(); err != nil {
		return err
	}
	replies, err := c.calls.Consume(directReplyTo, "", true, false, false, false, nil)
	if err != nil {
		return err
	}
	go func() { // ends when Close closes the connection
		for d := range replies {
			c.waiting.deliver(d.CorrelationId, d.Body)
		}
	}()
	return c.work(commandQueue, commandWorkers, func(d *amqp.Delivery, o order) error {
		body, err := json.Marshal(handle(o))
		if err != nil {
			return err
		}
		return out.Publish("", d.ReplyTo, false, false, replyPublishing(uuid.NewString(), d.CorrelationId, body))
	})
}

func (c *handWritten) Send(ctx context.Context, o order) (result order, err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	body, err := json.Marshal(o)
	if err != nil {
		return result, err
	}
	id := uuid.NewString()
	reply := c.waiting.open(id)
	if err := c.calls.Publish("", commandQueue, true, false, commandPublishing(id, directReplyTo, body)); err != nil {
		return result, err
	}
	select {
	case body := <-reply:
		err = json.Unmarshal(body, &result)
		return result, err
	case <-ctx.Done():
		return result, ctx.Err()
	}
}
