package main

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// AutoTax asks for the tax on a car.
type AutoTax struct {
	publisher.DomainCommand[Tax] `queue:"TaxCalculations" name:"Accounting.AutoTax"`

	VIN     string `json:"vin"`
	ZipCode string `json:"zipCode"`
}

// PropertyTax asks for the tax on a house. It shares a queue with AutoTax.
type PropertyTax struct {
	publisher.DomainCommand[Tax] `queue:"TaxCalculations" name:"Accounting.PropertyTax"`

	Address string `json:"address"`
	City    string `json:"city"`
	State   string `json:"state"`
	Zip     string `json:"zip"`
}

// Tax is the reply to both commands.
type Tax struct {
	Amount         int       `json:"amount"`
	DateCalculated time.Time `json:"dateCalculated"`
}

// Calculator answers both commands. The prefetch is the queue's, so one marker sets it.
type Calculator struct {
	_ listener.Command[AutoTax] `prefetch:"5"`
	_ listener.Command[PropertyTax]

	Log *slog.Logger `inject:""`
}

func init() { listener.Register[Calculator]() }

// Auto answers AutoTax.
func (c *Calculator) Auto(car AutoTax) Tax {
	if strings.TrimSpace(car.ZipCode) == "06410" {
		return Tax{1000, time.Now()}
	}
	return Tax{200, time.Now()}
}

// Property answers PropertyTax. Connecticut takes longer than the default
// timeout of 5 s, and ctx ends when the caller gives up.
func (c *Calculator) Property(ctx context.Context, house PropertyTax) (Tax, error) {
	if !strings.EqualFold(strings.TrimSpace(house.State), "CT") {
		return Tax{3000, time.Now()}, nil
	}
	select {
	case <-time.After(8 * time.Second):
		return Tax{20500, time.Now()}, nil
	case <-ctx.Done():
		c.Log.InfoContext(ctx, "calculation cancelled", "cause", ctx.Err())
		return Tax{}, ctx.Err()
	}
}
