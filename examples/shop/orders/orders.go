// Package orders takes orders, and records how each one ends.
package orders

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/examples/shop/contracts"
	"github.com/nijn/nijn/listener"
)

// Schema creates the service's table.
const Schema = `CREATE TABLE IF NOT EXISTS orders (
	id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	customer text NOT NULL,
	item     text NOT NULL,
	quantity bigint NOT NULL,
	cents    bigint NOT NULL,
	status   text NOT NULL DEFAULT 'placed')`

// Service needs no inbox: setting a status twice does no harm.
type Service struct {
	_ listener.Queue `queue:"orders"`
	_ listener.Topic[contracts.StockRanOut]
	_ listener.Topic[contracts.PaymentTaken]
	_ listener.Topic[contracts.PaymentDeclined]
	_ listener.Sends[contracts.GetPrice]
	_ listener.Sends[contracts.OrderPlaced]

	DB *pgxpool.Pool `inject:""`
}

// OnStockRanOut ends the order.
func (s *Service) OnStockRanOut(ctx context.Context, e contracts.StockRanOut) error {
	return s.end(ctx, e.ID, "out of stock")
}

// OnPaymentTaken ends the order.
func (s *Service) OnPaymentTaken(ctx context.Context, e contracts.PaymentTaken) error {
	return s.end(ctx, e.ID, "paid")
}

// OnPaymentDeclined ends the order.
func (s *Service) OnPaymentDeclined(ctx context.Context, e contracts.PaymentDeclined) error {
	return s.end(ctx, e.ID, "declined")
}

func (s *Service) end(ctx context.Context, id int64, status string) error {
	_, err := s.DB.Exec(ctx, `UPDATE orders SET status = $2 WHERE id = $1`, id, status)
	return err
}
