// Package contracts holds the messages and errors that billing and the shop share.
package contracts

import (
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/publisher"
)

// OrderPlaced says that a customer has ordered.
type OrderPlaced struct {
	publisher.DomainEvent `topic:"order.placed"`
	ID                    int64
}

// InvoiceSent says that an order has been billed.
type InvoiceSent struct {
	publisher.DomainEvent `topic:"invoice.sent"`
	OrderID               int64
}

// CalculateTax asks for the sales tax in a zip code.
type CalculateTax struct {
	publisher.DomainCommand[Tax] `queue:"tax" name:"Accounting.Tax" timeout:"2s"`
	Zip                          string
}

// Tax is an amount to pay.
type Tax struct{ Cents int }

// UnknownZip answers a CalculateTax whose zip code has no rate.
type UnknownZip struct{ Zip string }

func (e *UnknownZip) Error() string { return "unknown zip code " + e.Zip }

func init() { exceptions.Register[*UnknownZip]("tax.UnknownZip") }
