package host_test

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

func hooks(start, stop func() error) fx.Option {
	return fx.Invoke(func(lc fx.Lifecycle) { lc.Append(fx.StartStopHook(start, stop)) })
}

func succeed() error { return nil }

func TestLifeCycle(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, starts := newSpy(t, nil), 0
		h := e.Create(serve[single](s).RegisterDependencies(hooks(func() error { starts++; return nil }, succeed)))
		hosttest.Mentions(t, h.Health(), "not listening")
		hosttest.Mentions(t, h.Wait(), "StartListening")

		hosttest.Must(t, h.RegisterListeners(t.Context()))
		note(t, h, "kept")
		hosttest.Mentions(t, h.Health(), "not listening")
		hosttest.Equal(t, "dependencies started", starts, 0)
		s.expectNoMore()

		ctx, cancel := context.WithCancel(t.Context())
		hosttest.Must(t, h.StartListening(ctx))
		cancel() // it bounds only the start
		hosttest.Must(t, h.StartListening(t.Context()))
		hosttest.Equal(t, "dependencies started", starts, 1)
		note(t, h, "live")
		hosttest.Must(t, s.expect("single:kept", "single:live")[1].ctx.Err())
		hosttest.Must(t, h.Health())

		hosttest.Must(t, h.Close())
		hosttest.Must(t, h.Close())
		hosttest.Must(t, h.Wait())
		for _, err := range []error{h.Health(), h.StartListening(t.Context()), h.RegisterListeners(t.Context())} {
			hosttest.Mentions(t, err, "closed")
		}
	})
}

func TestHealthNamesEachFault(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		h := e.Start(serve[echoer](newSpy(t, nil)))
		hosttest.Must(t, e.Bus.Close())
		hosttest.Mentions(t, h.Health(), "cannot publish", `host_test.echoer on queue "echo"`)
	})
}

func TestAQueueWithOtherArguments(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		hosttest.Must(t, e.Bus.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{{Name: "single", Kind: bus.Quorum}, {Name: "echo", Kind: bus.Quorum}}}))
		h := e.Create(serve[single](newSpy(t, nil)).AddListeners(listener.Of[echoer]()))
		hosttest.Mentions(t, h.StartListening(t.Context()), "host_test.single", "host_test.echoer", "x-queue-type", "quorum", "classic")
		hosttest.Mentions(t, h.Health(), "closed")
	})
}

func TestAFailedStartStopsWhatStarted(t *testing.T) {
	stops := 0
	stop := func() error { stops++; return nil }
	h := hosttest.InMemory(t).Create(hostbuilder.New().RegisterDependencies(hooks(succeed, stop), hooks(func() error { return errBroken }, stop)))
	hosttest.Equal(t, "has the cause", errors.Is(h.StartListening(t.Context()), errBroken), true)
	hosttest.Equal(t, "dependencies stopped", stops, 1)
}

func TestCloseDrains(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		release, closed := make(chan struct{}), make(chan error, 1)
		var finished atomic.Bool
		s := newSpy(t, func(c call) error {
			<-release
			finished.Store(true)
			return c.ctx.Err()
		})
		h := e.Start(serve[echoer](s).RegisterDependencies(hooks(succeed, func() error {
			hosttest.Equal(t, "handler finished before its dependencies stop", finished.Load(), true)
			return errBroken
		})))
		go func() {
			<-s.calls
			go func() { closed <- h.Close() }()
			e.Log.Await("msg=stopping")
			close(release)
		}()
		got, err := publisher.Send(t.Context(), h.Publisher(), echo{Text: "x"})
		hosttest.Must(t, err)
		hosttest.Equal(t, "reply", got, "x")
		hosttest.Mentions(t, hosttest.Receive(t, closed), "stop the dependencies", "it is broken")
	})
}

func untilCancelled(c call) error {
	<-c.ctx.Done()
	return c.ctx.Err()
}

func TestAnOverdueHandlersMessageGoesBack(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		stuck, next := newSpy(t, untilCancelled), newSpy(t, nil)
		h := e.Start(serve[single](stuck).WithShutdownTimeout(100 * time.Millisecond))
		note(t, h, "x")
		stuck.expect("single:x")
		hosttest.Mentions(t, h.Close(), "shutdown timeout", `host_test.single.On on queue "single"`)
		e.Start(serve[single](next))
		hosttest.Equal(t, "attempt", next.expect("single:x")[0].Attempt, 1)
	})
}

func TestModuleDrainsBeforeFxGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, e, stopped := newSpy(t, untilCancelled), hosttest.InMemory(t), false
		app := fx.New(fx.NopLogger, fx.Supply(e.Log.Logger), hooks(succeed, func() error { stopped = true; return nil }),
			serve[single](s).WithBus(e.Bus).Module())
		hosttest.Must(t, app.Start(t.Context()))
		e.Put(foreign("note.made", "", "{}"))
		s.expect("single:")
		ctx, cancel := context.WithTimeout(t.Context(), app.StopTimeout())
		defer cancel()
		hosttest.Mentions(t, app.Stop(ctx), "host_test.single.On")
		hosttest.Equal(t, "the user's stop hook ran", stopped, true)
	})
}

func TestWaitEndsOnShutdowner(t *testing.T) {
	for _, code := range []int{0, 3} {
		var shutdowner fx.Shutdowner
		h := hosttest.InMemory(t).Start(hostbuilder.New().RegisterDependencies(fx.Populate(&shutdowner)))
		hosttest.Must(t, shutdowner.Shutdown(fx.ExitCode(code)))
		if code == 0 {
			hosttest.Must(t, h.Wait())
		} else {
			hosttest.Mentions(t, h.Wait(), "exit code 3")
		}
		hosttest.Mentions(t, h.Health(), "closed")
	}
}

func TestWaitEndsOnSignal(t *testing.T) {
	// Nothing shows when Wait has begun to listen, so the signal is repeated, and caught here too.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGTERM)
	defer signal.Stop(caught)
	self, err := os.FindProcess(os.Getpid())
	hosttest.Must(t, err)

	h, done := hosttest.InMemory(t).Start(hostbuilder.New()), make(chan error, 1)
	go func() { done <- h.Wait() }()
	for deadline := time.Now().Add(30 * time.Second); len(done) == 0 && time.Now().Before(deadline); {
		hosttest.Must(t, self.Signal(syscall.SIGTERM))
		hosttest.Receive(t, caught)
	}
	hosttest.Must(t, hosttest.Receive(t, done))
	hosttest.Mentions(t, h.Health(), "closed")
}
