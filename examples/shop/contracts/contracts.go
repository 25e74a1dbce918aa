// Package contracts is all that the shop's services share: messages and errors.
package contracts

import (
	"fmt"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/publisher"
)

// Order travels with each event, so that no service reads another's tables.
type Order struct {
	ID       int64  `json:"id"`
	Customer string `json:"customer"`
	Item     string `json:"item"`
	Quantity int64  `json:"quantity"`
	Cents    int64  `json:"cents"`
}

// GetPrice asks stock what one of an item costs, in cents.
type GetPrice struct {
	publisher.DomainCommand[int64] `queue:"stock.prices"`
	Item                           string `json:"item"`
}

// UnknownItem is the error of a [GetPrice] for something that is not sold.
type UnknownItem struct {
	Item string `json:"item"`
}

func (e *UnknownItem) Error() string { return fmt.Sprintf("the shop does not sell %q", e.Item) }

func init() { exceptions.Register[*UnknownItem]("stock.UnknownItem") }

// OrderPlaced starts an order on its way.
type OrderPlaced struct {
	publisher.DomainEvent `topic:"order.placed"`
	Order
}

// StockReserved says that the goods are set aside until the payment is known.
type StockReserved struct {
	publisher.DomainEvent `topic:"stock.reserved"`
	Order
}

// StockRanOut ends an order for more than there is.
type StockRanOut struct {
	publisher.DomainEvent `topic:"stock.ran-out"`
	Order
}

// PaymentTaken ends an order well.
type PaymentTaken struct {
	publisher.DomainEvent `topic:"payment.taken"`
	Order
}

// PaymentDeclined ends an order that the customer cannot pay, and frees its goods.
type PaymentDeclined struct {
	publisher.DomainEvent `topic:"payment.declined"`
	Order
}
