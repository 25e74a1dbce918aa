package exceptions_test

import (
	"errors"
	"fmt"

	"github.com/nijn/nijn/exceptions"
)

type UnknownZip struct{ Zip string }

func (e *UnknownZip) Error() string { return "unknown zip code " + e.Zip }

var ErrClosed = errors.New("the shop is closed")

func ExampleRegister() {
	exceptions.Register[*UnknownZip]("tax.UnknownZip")

	var codec exceptions.Codec // the host and the publisher do this part
	err := codec.Decode(codec.Encode(fmt.Errorf("calculate: %w", &UnknownZip{Zip: "0"})))

	if unknown, ok := errors.AsType[*UnknownZip](err); ok {
		fmt.Println(unknown.Zip, "|", err)
	}
	// Output: 0 | calculate: unknown zip code 0
}

func ExampleRegisterValue() {
	exceptions.RegisterValue("shop.Closed", ErrClosed)

	var codec exceptions.Codec
	body := codec.Encode(ErrClosed)
	fmt.Println(string(body), errors.Is(codec.Decode(body), ErrClosed))
	// Output: {"type":"shop.Closed","message":"the shop is closed"} true
}

func ExampleException() {
	err := exceptions.Codec{}.Decode([]byte(`{"type":"stock.Empty","message":"none left"}`))
	if ex, ok := errors.AsType[*exceptions.Exception](err); ok {
		fmt.Println(ex.Type, "|", ex.Message)
	}
	// Output: stock.Empty | none left
}

func ExampleCodec_exclude() {
	codec := exceptions.Codec{Exclude: []string{"db."}}
	fmt.Println(string(codec.Encode(&exceptions.Exception{Type: "db.Deadlock", Message: "try again"})))
	// Output: {"type":"","message":"try again"}
}

func ExamplePermanent() {
	err := fmt.Errorf("order 7: %w", exceptions.Permanent(ErrClosed))
	fmt.Println(err, exceptions.IsPermanent(err), errors.Is(err, ErrClosed))
	// Output: order 7: the shop is closed true true
}
