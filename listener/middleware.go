package listener

import "context"

// Middleware runs around each call of a handler. It goes on by calling next,
// with its own context or one derived from it, and returns what counts as the
// handler's error. [Delivery] works on its context.
type Middleware func(ctx context.Context, call Call, next func(context.Context) error) error

// Call is one message on its way to one handler.
type Call struct {
	// Handler is a name such as "billing.Billing.OnOrderPlaced".
	Handler string
	// Message points to the decoded message, or the slice of them, which the handler gets next.
	Message any
}
