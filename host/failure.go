package host

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
)

// maxErrorText bounds an error's text in a header or a log line.
const maxErrorText = 4 << 10

// retry moves the message to a delay queue, from which the broker brings it back.
func (q *queue) retry(j *job) {
	delay := q.Retry[j.ctx.Attempt-1]
	headers := q.history(j)
	headers[bus.HeaderError], headers[bus.HeaderParkedAt] = nil, nil
	if j.delivery.Move(q.RetryQueue(delay), headers) != nil {
		q.park(j) // with no room to count attempts, it would go round for ever
		return
	}
	q.logFailures(j, slog.LevelWarn, "message failed and will be tried again", "delay", delay)
	q.conclude(j, Retried)
}

// retryInPlace holds the message, and with it the queue, until the next attempt.
// If the host stops or loses the delivery meanwhile, it stays at the queue's head.
func (q *queue) retryInPlace(j *job) *job {
	delay := q.Retry[j.ctx.Attempt-1]
	q.logFailures(j, slog.LevelWarn, "message failed; it is held until it is tried again", "delay", delay)
	q.conclude(j, Retried)
	if !j.delivery.Hold(q.working, delay) {
		q.doubtful.Store(true)
		return nil
	}
	return q.newJob(j.worker, j.delivery, j)
}

// succeeded names the handlers that need not run again.
func (j *job) succeeded() []string {
	names := slices.Clone(j.earlier)
	for _, h := range j.handled {
		names = append(names, h.Name)
	}
	return names
}

// park moves the message to the error queue, where it stays until someone acts.
func (q *queue) park(j *job) {
	q.logFailures(j, slog.LevelError, "message failed and is parked", "in", q.ErrorQueue())
	q.conclude(j, Parked)

	causes := make([]string, len(j.failures))
	for i, f := range j.failures {
		if causes[i] = fmt.Sprint(f.err); f.handler != nil {
			causes[i] = f.handler.Name + ": " + causes[i]
		}
	}
	headers := q.history(j)
	headers[bus.HeaderError] = clip(strings.Join(causes, "; "))
	headers[bus.HeaderParkedAt] = time.Now().UnixNano()
	if j.delivery.Move(q.ErrorQueue(), headers) != nil {
		// Its own headers fill the frame. It is parked as it came, and the log has the cause.
		_ = j.delivery.Move(q.ErrorQueue(), nil)
	}
}

// history is what the next attempt needs to know about this one.
func (q *queue) history(j *job) bus.Headers {
	headers := bus.Headers{bus.HeaderQueue: q.Name, bus.HeaderAttempts: int64(j.ctx.Attempt), bus.HeaderHandled: nil}
	if j.ctx.Replayed {
		headers[bus.HeaderReplayed] = true
	}
	if handled := j.succeeded(); len(handled) > 0 {
		headers[bus.HeaderHandled] = strings.Join(handled, ",")
	}
	return headers
}

func clip(text string) string {
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
