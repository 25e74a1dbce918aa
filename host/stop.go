package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const (
	// prefetchGrace is how long a stopping host goes on with messages that it
	// had fetched. That is quicker than giving them back, unless handlers are slow.
	prefetchGrace = time.Second
	// cancelGrace is how long cancelled handlers get to return.
	cancelGrace = 500 * time.Millisecond
)

// Wait blocks until SIGINT or SIGTERM, a dependency's call to fx.Shutdowner,
// or Close. Then it closes the host and returns what Close does; an
// fx.ExitCode other than 0 is an error too. A second signal ends the process at once.
func (h *MicroserviceHost) Wait() error {
	if !h.intake.Started() && h.open.Err() == nil {
		return errors.New("nijn: the host is not listening, so Wait would wait for nothing; call StartListening first")
	}
	signalled, stop := signal.NotifyContext(h.asked, os.Interrupt, syscall.SIGTERM)
	<-signalled.Done()
	stop()
	if code, ok := errors.AsType[exitCode](context.Cause(h.asked)); ok {
		return errors.Join(code, h.Close())
	}
	return h.Close()
}

// Close stops taking messages, lets handlers finish, stops the dependencies
// and closes the bus. Until they finish, handlers can still publish and call.
//
// Handlers that outlast the shutdown timeout have their contexts cancelled and
// are named in the error; their messages go back to their queues. Every call
// returns once the host has stopped, with the same result, so a handler that
// wants to stop the service calls fx.Shutdowner instead.
func (h *MicroserviceHost) Close() error { return h.close(context.Background()) }

func (h *MicroserviceHost) close(ctx context.Context) error {
	h.shut()
	h.closed.Do(func() {
		h.transition.Lock()
		defer h.transition.Unlock()
		h.closeErr = h.drain(ctx)
		if h.app != nil {
			h.closeErr = errors.Join(h.closeErr, h.stopDependencies(), h.closeBus())
		}
	})
	return h.closeErr
}

func (h *MicroserviceHost) drain(ctx context.Context) error {
	defer h.cancelHandlers()
	if !h.intake.Started() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, h.config.ShutdownTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	allowed := time.Until(deadline)
	h.shared.Log.Info("stopping", "timeout", allowed.Round(time.Millisecond))

	// A callback may wait for a command of this very host, so those get a head start.
	early, cancel := context.WithTimeout(ctx, min(prefetchGrace, allowed/4))
	defer cancel()
	_ = h.publisher.Flush(early)
	h.intake.Stop(min(prefetchGrace, allowed/4))
	var overdue error
	if !h.intake.Wait(ctx) {
		running := h.intake.Quit()
		h.cancelHandlers()
		if len(running) > 0 {
			overdue = fmt.Errorf("nijn: cancelled after a shutdown timeout of %v: %s: %w",
				allowed.Round(time.Millisecond), strings.Join(running, ", "), ctx.Err())
		}
		grace, cancel := context.WithTimeout(context.Background(), min(cancelGrace, allowed/8))
		defer cancel()
		h.intake.Wait(grace)
	}
	return errors.Join(overdue, h.intake.Close(deadline), h.publisher.Flush(ctx))
}

func (h *MicroserviceHost) stopDependencies() error {
	ctx, cancel := context.WithTimeout(context.Background(), h.app.StopTimeout())
	defer cancel()
	if err := h.app.Stop(ctx); err != nil {
		return fmt.Errorf("nijn: stop the dependencies: %w", err)
	}
	return nil
}

func (h *MicroserviceHost) closeBus() error {
	if h.config.SharedBus {
		return nil
	}
	return h.driver.Close()
}
