package dispatch

import (
	"context"
	"errors"
	"fmt"
)

// call runs the handler. Its timeout begins here, so it leaves out middleware and the wait for the inbox.
func (in invocation) call(ctx context.Context) (stopped bool, err error) {
	if in.scope.called = true; in.handler.Timeout == 0 {
		return in.callMethod(ctx)
	}
	late := in.handler.late
	ctx, cancel := context.WithTimeoutCause(ctx, in.handler.Timeout, late)
	defer cancel()
	stopped, err = in.callMethod(ctx)
	switch {
	case !errors.Is(context.Cause(ctx), late):
		return stopped, err
	case err == nil || errors.Is(err, late):
		return false, late
	}
	return false, fmt.Errorf("%w; it returned: %w", late, err)
}
