package publisher_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type (
	count struct {
		publisher.DomainCommand[int] `queue:"tap"`
		N                            int
	}
	hurried struct {
		publisher.DomainCommand[int] `queue:"tap" timeout:"2s"`
	}
	queueless struct{ publisher.DomainCommand[int] }
	// misread is count as a caller with the wrong result type has it.
	misread struct {
		publisher.DomainCommand[string] `queue:"tap" name:"count"`
	}
	counter struct{ _ listener.Command[count] }
)

func (counter) Next(c count) int { return c.N + 1 }

func TestWhichDeadlineApplies(t *testing.T) {
	const s = time.Second
	for _, tc := range []struct {
		name                  string
		command               publisher.Command[int]
		context, option, want time.Duration
	}{
		{"default", count{}, 0, 0, 5 * s},
		{"tag", hurried{}, 0, 0, 2 * s},
		{"option beats tag", hurried{}, 0, 9 * s, 9 * s},
		{"context beats default", count{}, 20 * s, 0, 20 * s},
		{"earlier context", hurried{}, s, 0, s},
		{"earlier tag", hurried{}, 20 * s, 0, 2 * s},
		{"earlier option", count{}, 20 * s, 3 * s, 3 * s},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := hosttest.InMemory(t)
				tap(t, e, "none")
				ctx, p, start := t.Context(), publisher.New(e.Bus), time.Now()
				if tc.context > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, tc.context)
					defer cancel()
				}
				if tc.option > 0 {
					p = p.With(publisher.Timeout(tc.option))
				}
				_, err := publisher.Send(ctx, p, tc.command)
				hosttest.Equal(t, "is ErrTimeout", errors.Is(err, publisher.ErrTimeout), true)
				hosttest.Equal(t, "waited", time.Since(start), tc.want)
				sent := testbus.Published[bus.Message](e.Bus.(*testbus.Bus))[0]
				hosttest.Equal(t, "expiration", sent.Expiration, strconv.FormatInt(tc.want.Milliseconds(), 10))
				hosttest.Equal(t, "deadline", sent.Headers["nijn-deadline"], any(start.Add(tc.want).UnixNano()))
			})
		})
	}
}

func TestACallThatEndsEarly(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		tap(t, e, "none")
		p := publisher.New(e.Bus)
		_, err := publisher.Send(t.Context(), p.With(publisher.Timeout(50*time.Millisecond)), count{})
		hosttest.Equal(t, "a timeout matches both", errors.Is(err, publisher.ErrTimeout) && errors.Is(err, context.DeadlineExceeded), true)
		hosttest.Mentions(t, err, "count", `"tap"`, "50ms")

		expired, cancel := context.WithTimeout(t.Context(), -1)
		defer cancel()
		_, sendErr := publisher.Send(expired, p, count{})
		for _, err := range []error{sendErr, p.Publish(expired, measured{})} {
			if !errors.Is(err, publisher.ErrTimeout) || !errors.Is(err, publisher.ErrUnavailable) || errors.Is(err, publisher.ErrUnknownOutcome) {
				t.Errorf("with an expired context, error = %v, want ErrTimeout, with no doubt about the outcome", err)
			}
		}

		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err = publisher.Send(cancelled, p, count{}); !errors.Is(err, context.Canceled) || errors.Is(err, publisher.ErrTimeout) {
			t.Errorf("with a cancelled context, error = %v, want context.Canceled alone", err)
		}
	})
}

func TestEachCallerGetsItsOwnReply(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		e.Start(hostbuilder.New().AddListeners(listener.Of[counter]()))
		// Calls in one conversation must still be told apart.
		p := publisher.New(e.Bus).With(publisher.CorrelationID("shared"), publisher.Timeout(30*time.Second))
		var callers sync.WaitGroup
		for n := range 100 {
			callers.Go(func() {
				if got, err := publisher.Send(t.Context(), p, count{N: n}); got != n+1 || err != nil {
					t.Errorf("Send(%d) = %d, %v", n, got, err)
				}
			})
		}
		callers.Wait()

		_, err := publisher.Send(t.Context(), p, misread{})
		hosttest.Mentions(t, err, "the command ran", "no string")
		_, err = publisher.Send(t.Context(), p, queueless{})
		hosttest.Mentions(t, err, "it has no queue")
		_, err = publisher.Send(t.Context(), p, (*count)(nil))
		hosttest.Mentions(t, err, "the message is nil")
	})
}
