// Package payments charges an account once an order's goods are set aside.
package payments

import (
	"context"

	"github.com/nijn/nijn/examples/shop/contracts"
	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Schema creates the service's table, with one account to spend from.
const Schema = `CREATE TABLE IF NOT EXISTS accounts (customer text PRIMARY KEY, cents bigint NOT NULL);
	INSERT INTO accounts VALUES ('demo', 10000) ON CONFLICT DO NOTHING`

// Service charges through the inbox, so nobody pays twice.
type Service struct {
	_ listener.Queue                          `queue:"payments"`
	_ listener.Topic[contracts.StockReserved] `inbox:"true"`
	_ listener.Sends[contracts.PaymentTaken]
	_ listener.Sends[contracts.PaymentDeclined]

	Publisher *publisher.Publisher `inject:""`
}

// Charge takes the money. Too little is an outcome, not an error, which would be retried.
func (s *Service) Charge(ctx context.Context, e contracts.StockReserved) error {
	changed, err := outbox.Tx(ctx).Exec(ctx,
		`UPDATE accounts SET cents = cents - $2 WHERE customer = $1 AND cents >= $2`, e.Customer, e.Cents)
	if err != nil {
		return err
	}
	if changed.RowsAffected() == 0 {
		return s.Publisher.Publish(ctx, contracts.PaymentDeclined{Order: e.Order})
	}
	return s.Publisher.Publish(ctx, contracts.PaymentTaken{Order: e.Order})
}
