package host_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/testbus"
)

// The other messages of the key wait in the host, with most workers free.
func TestTestBusWaitSkipsTheRetryOfAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, began := hosttest.InMemory(t), time.Now()
		s := newSpy(t, func(c call) error {
			if c.text == "0" && c.Attempt == 1 {
				return errBroken
			}
			return nil
		})
		h := e.Start(serve[patientTeller](s))
		for i := range 3 {
			hosttest.Must(t, h.Publisher().Publish(t.Context(), deposit{Account: 1, Serial: i}))
		}
		hosttest.Must(t, e.Bus.(*testbus.Bus).Wait(t.Context()))
		hosttest.Equal(t, "calls, and time taken", []any{len(s.calls), time.Since(began)}, []any{4, time.Duration(0)})
		s.expect("1:0", "1:0", "1:1", "1:2")
	})
}
