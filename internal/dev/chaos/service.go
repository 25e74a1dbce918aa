package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type numbered struct {
	publisher.DomainEvent `topic:"chaos.numbered"`

	N       int64
	Sent    time.Time
	Flaky   bool // its first attempt fails
	Padding string
}

type square struct {
	publisher.DomainCommand[int64] `queue:"calls"`

	N      int64
	Sent   time.Time
	Work   time.Duration
	Refuse bool
}

type refusedError struct{ N int64 }

func (e *refusedError) Error() string { return fmt.Sprint("refused call ", e.N) }

func init() { exceptions.Register[*refusedError]("chaos.Refused") }

type service struct {
	_ listener.Queue `queue:"events"`
	_ listener.Topic[numbered]
	_ listener.Command[square]

	Ledger *ledger `inject:""`
}

func (s *service) OnNumbered(ctx context.Context, e numbered) error {
	if e.Flaky && listener.Delivery(ctx).Attempt == 1 {
		s.Ledger.write(failedOnce, e.N, e.Sent)
		return errors.New("failing once, on purpose")
	}
	s.Ledger.write(handled, e.N, e.Sent)
	return nil
}

// Square ignores its deadline, so that slow calls cause late replies.
func (s *service) Square(c square) (int64, error) {
	time.Sleep(c.Work)
	s.Ledger.write(served, c.N, c.Sent)
	if c.Refuse {
		return 0, &refusedError{c.N}
	}
	return c.N * c.N, nil
}

func serve(l *ledger) error {
	h, err := hostbuilder.New().AddListeners(listener.Of[service]()).RegisterDependencies(fx.Supply(l)).Start()
	if err != nil {
		return err
	}
	fmt.Println("actor ready")
	return h.Wait()
}
