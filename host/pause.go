package host

import (
	"fmt"

	"github.com/nijn/nijn/internal/model/contract"
)

// Pause makes this instance start no more of a queue's messages, until Resume.
// It gives back those it has fetched, so other instances go on. It does not wait
// for running handlers, and one of them may call it.
//
// A queue may be paused before the host listens. Pausing twice is harmless.
func (h *MicroserviceHost) Pause(queue string) error { return h.setPaused(queue, true) }

// Resume undoes Pause. A queue whose breaker is open still waits for that.
func (h *MicroserviceHost) Resume(queue string) error { return h.setPaused(queue, false) }

func (h *MicroserviceHost) setPaused(queue string, paused bool) error {
	if h.open.Err() != nil {
		return errClosed
	}
	var names []string
	for _, q := range h.service.Queues {
		switch {
		case q.Base == queue && q.Carries == contract.Command:
			return fmt.Errorf("nijn: queue %q carries only commands, whose callers would be kept waiting; only events and tasks can be paused", queue)
		case q.Base == queue:
			h.intake.SetPaused(queue, paused)
			return nil
		case q.Carries != contract.Command:
			names = append(names, q.Base)
		}
	}
	return fmt.Errorf("nijn: this host reads no queue %q; those that it can pause are %q", queue, names)
}
