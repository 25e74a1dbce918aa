// Package stock knows the prices, and sets goods aside for orders.
package stock

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/examples/shop/contracts"
	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Schema creates the service's table, with something to sell.
const Schema = `CREATE TABLE IF NOT EXISTS items (name text PRIMARY KEY, cents bigint NOT NULL, available bigint NOT NULL);
	INSERT INTO items VALUES ('carrot', 50, 100), ('hutch', 8000, 2) ON CONFLICT DO NOTHING`

// Service counts through the inbox, so an event that comes twice counts once.
type Service struct {
	_ listener.Queue                            `queue:"stock"`
	_ listener.Topic[contracts.OrderPlaced]     `inbox:"true"`
	_ listener.Topic[contracts.PaymentDeclined] `inbox:"true"`
	_ listener.Command[contracts.GetPrice]
	_ listener.Sends[contracts.StockReserved]
	_ listener.Sends[contracts.StockRanOut]

	DB        *pgxpool.Pool        `inject:""`
	Publisher *publisher.Publisher `inject:""`
}

// Price answers with the price, or with [contracts.UnknownItem].
func (s *Service) Price(ctx context.Context, c contracts.GetPrice) (cents int64, err error) {
	err = s.DB.QueryRow(ctx, `SELECT cents FROM items WHERE name = $1`, c.Item).Scan(&cents)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, &contracts.UnknownItem{Item: c.Item}
	}
	return cents, err
}

// Reserve sets the goods aside. What it publishes with ctx joins the inbox's transaction.
func (s *Service) Reserve(ctx context.Context, e contracts.OrderPlaced) error {
	changed, err := outbox.Tx(ctx).Exec(ctx,
		`UPDATE items SET available = available - $2 WHERE name = $1 AND available >= $2`, e.Item, e.Quantity)
	if err != nil {
		return err
	}
	if changed.RowsAffected() == 0 {
		return s.Publisher.Publish(ctx, contracts.StockRanOut{Order: e.Order})
	}
	return s.Publisher.Publish(ctx, contracts.StockReserved{Order: e.Order})
}

// Release undoes [Service.Reserve].
func (s *Service) Release(ctx context.Context, e contracts.PaymentDeclined) error {
	_, err := outbox.Tx(ctx).Exec(ctx, `UPDATE items SET available = available + $2 WHERE name = $1`, e.Item, e.Quantity)
	return err
}
