package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/components/forwarder"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/fx"

	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/publisher"
)

// storeFunc writes orders to an outbox, which must keep them in order with the others of their key.
// Only nijn takes options, and noKey.
type storeFunc func(ctx context.Context, tx pgx.Tx, key int, orders []order, options ...publisher.Option) error

const noKey = -1

// startFunc creates an outbox's tables and starts its relay, which runs until open is closed.
type startFunc func(ctx context.Context, pool *pgxpool.Pool, url string, open *closers) (storeFunc, error)

type outboxContender struct {
	name    string
	backlog int // at scale 1
	start   startFunc
}

// A forwarder waits for each confirm in turn. Many of them, with the keys spread
// over a table for each, overlap those waits and still keep a key's order.
const manyForwarders = 32

var outboxes = []outboxContender{
	{baseline, 10_000, startRelay},
	{"watermill", 1000, forwarders(1, time.Millisecond)},
	{fmt.Sprint("watermill-", manyForwarders), 10_000, forwarders(manyForwarders, 20*time.Millisecond)},
}

func startRelay(ctx context.Context, pool *pgxpool.Pool, url string, open *closers) (storeFunc, error) {
	if err := outbox.Migrate(ctx, pool); err != nil {
		return nil, err
	}
	var box *outbox.Outbox
	h, err := builder(url).RegisterDependencies(fx.Supply(pool), outbox.Module(), fx.Populate(&box)).Start()
	if err != nil {
		return nil, err
	}
	open.onClose(h.Close)
	return func(ctx context.Context, tx pgx.Tx, key int, orders []order, options ...publisher.Option) error {
		c := nijnClient{publisher: box.In(tx).With(options...)}
		if key != noKey {
			c.publisher = c.publisher.With(outbox.Key(strconv.Itoa(key)))
		}
		return c.Publish(ctx, orders)
	}, nil
}

// queueSchema costs two statements a batch. Watermill's default schema adds one for each message.
var queueSchema = wsql.PostgreSQLQueueSchema{SubscribeBatchSize: 1000, GeneratePayloadType: func(string) string { return "BYTEA" }}

func forwarders(n int, poll time.Duration) startFunc {
	return func(ctx context.Context, pool *pgxpool.Pool, url string, open *closers) (storeFunc, error) {
		c := &watermillClient{url: url}
		open.onClose(c.Close)
		out, err := c.publisher(exchange, wamqp.PublishConfig{ConfirmDelivery: true, Mandatory: true, ChannelPoolSize: n})
		if err != nil {
			return nil, err
		}
		for i := range n {
			in, err := wsql.NewSubscriber(wsql.BeginnerFromPgx(pool), wsql.SubscriberConfig{
				SchemaAdapter: queueSchema, OffsetsAdapter: wsql.PostgreSQLQueueOffsetsAdapter{DeleteOnAck: true},
				InitializeSchema: true, PollInterval: poll, AckDeadline: new(time.Duration),
			}, watermill.NopLogger{})
			if err != nil {
				return nil, err
			}
			f, err := forwarder.NewForwarder(in, out, watermill.NopLogger{}, forwarder.Config{ForwarderTopic: strconv.Itoa(i)})
			if err != nil {
				return nil, err
			}
			stopped := make(chan error, 1)
			go func() { stopped <- f.Run(ctx) }()
			select {
			case err := <-stopped:
				return nil, err
			case <-f.Running():
				c.onClose(f.Close)
			}
		}
		return func(ctx context.Context, tx pgx.Tx, key int, orders []order, _ ...publisher.Option) error {
			table, err := wsql.NewPublisher(wsql.TxFromPgx(tx), wsql.PublisherConfig{SchemaAdapter: queueSchema}, watermill.NopLogger{})
			if err != nil {
				return err
			}
			p := forwarder.NewPublisher(table, forwarder.PublisherConfig{ForwarderTopic: strconv.Itoa(key % n)})
			return (&watermillClient{single: p, batch: p}).Publish(ctx, orders)
		}, nil
	}
}
