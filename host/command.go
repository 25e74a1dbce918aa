package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/codec"
)

// replyName is the name of every reply that is no error.
const replyName = "nijn.Reply"

// admit takes a slot for the message, and reports whether it is still wanted.
func (q *queue) admit(j *job) bool {
	if j.admitted || q.slots == nil {
		return true
	}
	j.admitted = true
	if !j.worker.borrows() {
		q.slots <- struct{}{}
	}
	if ns, ok := j.delivery.Headers.Int(bus.HeaderDeadline); ok && j.isCommand {
		j.ctx.Context, j.release = context.WithDeadline(j.ctx.Context, time.Unix(0, ns))
		// The broker's expiry spares what has been prefetched, so the deadline is checked here too.
		if late, ok := passed(&j.delivery.Message, bus.HeaderDeadline); ok {
			q.skip(j, &q.expired, late)
		}
	}
	return !j.skipped
}

// isStored reports whether the command runs even if its caller has stopped waiting.
func (j *job) isStored() bool { return j.delivery.Headers[bus.HeaderWaitsUntil] != nil }

// answer sends the result or the error, and reports whether a caller was still waiting for it.
func (q *queue) answer(j *job) (heard bool) {
	if j.result == nil && len(j.failures) == 0 && j.last().needsResult {
		j.fail(nil, fmt.Errorf("the command ended with no result: %s", cmp.Or(j.stopReason, "middleware passed over its handler")))
	}
	q.logFailures(j, slog.LevelWarn, "command failed")
	err := j.ctx.Err()
	if err == nil {
		err = q.sendReply(j)
	}
	if errors.Is(err, bus.ErrLimit) {
		j.failures = []failure{{err: fmt.Errorf("the command ran, but its reply cannot be sent: %w", err)}}
		q.logFailures(j, slog.LevelError, "command failed")
		err = q.sendReply(j)
	}
	if err != nil {
		q.logger(j, j.last()).WarnContext(&j.ctx, "the caller gets no reply", "cause", err.Error())
	}
	_, gone := passed(&j.delivery.Message, bus.HeaderWaitsUntil)
	return err == nil && !gone
}

func (q *queue) sendReply(j *job) error {
	now := time.Now()
	reply := bus.Message{
		Name: replyName, ID: uuid.NewString(), CorrelationID: j.delivery.CorrelationID, Timestamp: now,
		ContentType: codec.ContentType, Transient: true, Body: j.result,
	}
	if len(j.failures) > 0 {
		reply.Name = exceptions.ReplyName
		reply.Body = exceptions.Codec{Exclude: q.host.config.ExcludeExceptions}.Encode(j.err())
	} else if reply.Body == nil {
		reply.Body = []byte("{}") // the result is struct{}, and the method leaves it out
	}
	if via := j.delivery.Headers[bus.HeaderReplyVia]; via != nil {
		reply.Headers = bus.Headers{bus.HeaderReplyVia: via}
		if j.isStored() {
			reply.Headers[bus.HeaderWaitsUntil] = j.delivery.Headers[bus.HeaderWaitsUntil]
		}
	}
	for _, o := range q.host.observers {
		o.Reply(&j.ctx, &reply)
	}
	if local := j.worker.local; local != nil {
		local.reply <- reply
		return nil
	}
	return q.host.bus.Reply(&j.ctx, j.delivery.ReplyTo, reply)
}

// err is all that went wrong in the attempt, or nil.
func (j *job) err() error {
	if len(j.failures) == 1 {
		return j.failures[0].err
	}
	errs := make([]error, len(j.failures))
	for i, f := range j.failures {
		errs[i] = f.err
	}
	return errors.Join(errs...)
}
