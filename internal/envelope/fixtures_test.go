package envelope

import (
	"errors"
	"fmt"
	"time"
)

type zipError struct {
	Zip string
	ID  int64
}

func (e *zipError) Error() string { return "unknown zip " + e.Zip }

type statusCode int

func (c statusCode) Error() string { return fmt.Sprintf("status %d", int(c)) }

// fieldsError is a value type that cannot be compared.
type fieldsError struct {
	Fields map[string]any
	At     time.Time
}

func (e fieldsError) Error() string { return fmt.Sprintf("%d bad fields", len(e.Fields)) }

type stepError struct {
	Step string
	Err  error `json:"-"`
}

func (e *stepError) Error() string { return e.Step + ": " + e.Err.Error() }
func (e *stepError) Unwrap() error { return e.Err }

// touchyError panics when it is marshalled or unmarshalled.
type touchyError struct{}

func (*touchyError) Error() string                { return "touchy" }
func (*touchyError) MarshalJSON() ([]byte, error) { panic("marshal") }
func (*touchyError) UnmarshalJSON([]byte) error   { panic("unmarshal") }

// opaque is unregistered and shows only its own text.
type opaque struct {
	text  string
	cause error
}

func (e *opaque) Error() string { return e.text }
func (e *opaque) Unwrap() error { return e.cause }

// valueCycle is a cycle with no pointer to recognise.
type valueCycle []error

func (valueCycle) Error() string     { return "cycle" }
func (c valueCycle) Unwrap() []error { return c }

// disguise shows an error only through As.
type disguise struct{ err error }

func (disguise) Error() string        { return "disguise" }
func (d disguise) As(target any) bool { return errors.As(d.err, target) }

var (
	errSoldOut = errors.New("sold out")
	errLastOne = fmt.Errorf("last one: %w", errSoldOut)
)

func init() {
	Register[*zipError]("test.Zip")
	Register[statusCode]("test.Status")
	Register[fieldsError]("test.Fields")
	Register[*stepError]("test.Step")
	Register[*touchyError]("test.Touchy")
	RegisterValue("test.SoldOut", errSoldOut)
	RegisterValue("test.LastOne", errLastOne)
}

func cross(err error) error { return Codec{}.Decode(Codec{}.Encode(err)) }

// withRegistry runs f as a process that has registered nothing.
func withRegistry(f func()) {
	saved := registered
	defer func() { registered = saved }()
	registered = &registry{}
	f()
}

// relay passes err from one service to another through one that knows no names.
func relay(err error) error {
	body := Codec{}.Encode(err)
	withRegistry(func() { body = Codec{}.Encode(Codec{}.Decode(body)) })
	return Codec{}.Decode(body)
}
