package exceptions_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type UnknownZip struct{ Zip string }

func (e *UnknownZip) Error() string { return "unknown zip code " + e.Zip }

var ErrClosed = errors.New("the shop is closed")

type Calculate struct {
	publisher.DomainCommand[int] `queue:"tax"`
}

type Taxes struct {
	_ listener.Command[Calculate]

	fail error
}

func (t *Taxes) Calculate(Calculate) (int, error) { return 0, t.fail }

// call returns what a caller gets when its command's handler returns fail.
func call(fail error) error {
	h, err := hostbuilder.New().WithBus(testbus.New()).WithLogger(slog.New(slog.DiscardHandler)).
		AddListeners(listener.OfFunc(func() *Taxes { return &Taxes{fail: fail} })).Start()
	if err != nil {
		return err
	}
	defer h.Close()
	_, err = publisher.Send(context.Background(), h.Publisher(), Calculate{})
	return err
}

func ExampleRegister() {
	exceptions.Register[*UnknownZip]("tax.UnknownZip")

	err := call(fmt.Errorf("calculate: %w", &UnknownZip{Zip: "0"}))
	if unknown, ok := errors.AsType[*UnknownZip](err); ok {
		fmt.Println(unknown.Zip, "|", err)
	}
	// Output: 0 | calculate: unknown zip code 0
}

func ExampleRegisterValue() {
	exceptions.RegisterValue("shop.Closed", ErrClosed)

	fmt.Println(errors.Is(call(ErrClosed), ErrClosed))
	// Output: true
}

func ExampleException() {
	err := call(&exceptions.Exception{Type: "stock.Empty", Message: "none left"})
	if ex, ok := errors.AsType[*exceptions.Exception](err); ok {
		fmt.Println(ex.Type, "|", ex.Message)
	}
	// Output: stock.Empty | none left
}

func ExamplePermanent() {
	err := fmt.Errorf("order 7: %w", exceptions.Permanent(ErrClosed))
	fmt.Println(err, exceptions.IsPermanent(err), errors.Is(err, ErrClosed))
	// Output: order 7: the shop is closed true true
}
