package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/intake"
)

// RegisterListeners connects and declares the listeners' queues, which from
// then on collect messages. It consumes nothing and starts no dependency.
func (h *MicroserviceHost) RegisterListeners(ctx context.Context) error {
	if h.open.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithTimeout(ctx, h.config.StartTimeout)
	defer cancel()
	if err := h.shared.Bus.Connect(ctx); err != nil {
		return fmt.Errorf("nijn: connect: %w", err)
	}
	var conflicts []error
	t := h.service.Unconsumed
	if audit := h.config.AuditLog; audit.Name != "" {
		t.Queues = append(slices.Clip(t.Queues), audit)
	}
	if len(t.Exchanges)+len(t.Queues) > 0 {
		if err := h.shared.Bus.Declare(ctx, t); err != nil {
			conflicts = append(conflicts, fmt.Errorf("nijn: the declared topology: %w", err))
		}
	}
	for _, q := range h.service.Queues {
		if err := h.shared.Bus.Declare(ctx, q.Topology); err != nil {
			conflicts = append(conflicts, fmt.Errorf("nijn: %s: %w", intake.Describe(q), err))
			if !errors.As(err, new(*bus.ConflictError)) {
				break
			}
		}
	}
	return errors.Join(conflicts...)
}

// StartListening declares the queues, starts the dependencies and returns once
// every listener consumes. The context bounds only the start. If it fails,
// what it started is stopped, and the host is closed.
func (h *MicroserviceHost) StartListening(ctx context.Context) error {
	if h.app == nil {
		return errors.New("nijn: this host is part of an fx app; start the app")
	}
	// The host takes these steps itself. As fx hooks, their errors would be
	// replaced by a bare "deadline exceeded".
	return h.undoIfFailed(h.start(ctx, func(ctx context.Context) error {
		if err := h.RegisterListeners(ctx); err != nil {
			return err
		}
		if err := h.app.Start(ctx); err != nil {
			return fmt.Errorf("nijn: start the dependencies: %w", err)
		}
		return h.listen(ctx)
	}))
}

// start runs steps unless the host is listening or closed. Close interrupts them.
func (h *MicroserviceHost) start(ctx context.Context, steps func(context.Context) error) error {
	h.transition.Lock()
	defer h.transition.Unlock()
	if h.open.Err() != nil {
		return errClosed
	}
	if h.intake.Started() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, h.config.StartTimeout)
	defer cancel()
	defer context.AfterFunc(h.open, cancel)()
	return steps(ctx)
}

// undoIfFailed closes the host after a failed start, for which fx runs no stop hook.
func (h *MicroserviceHost) undoIfFailed(err error) error {
	if err == nil {
		return nil
	}
	if closeErr := errors.Join(h.Close(), h.closeBus()); closeErr != nil {
		return errors.Join(err, closeErr)
	}
	return err
}

func (h *MicroserviceHost) listen(ctx context.Context) error {
	return h.intake.Start(ctx, h.service.Queues)
}

// beforeFxGivesUp ends a hook's work ahead of fx's deadline. Past that, fx
// drops the hook's error and skips the hooks that remain.
func beforeFxGivesUp(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, time.Until(deadline)*4/5)
}
