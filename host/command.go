package host

import (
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

func (q *queue) runCommand(j *job) {
	if len(j.failures) > 0 || !q.admit(j) {
		return
	}
	m := &j.delivery.Message
	switch handlers := q.candidates(m.Name); {
	case len(handlers) == 1:
		q.run(j, handlers[0])
	case m.Name == "":
		j.fail(nil, fmt.Errorf("queue %q serves several commands; set the message's type to the name of one", q.Name))
	default:
		j.fail(nil, fmt.Errorf("no handler on queue %q takes a command named %q", q.Name, m.Name))
	}
}

// admit takes a slot for the command, and reports whether its caller still waits.
func (q *queue) admit(j *job) bool {
	ns, limited := j.delivery.Headers.Int(bus.HeaderDeadline)
	deadline := time.Unix(0, ns)
	if limited {
		j.ctx.Context, j.release = context.WithDeadline(j.ctx.Context, deadline)
	}
	if local := j.worker.local; local == nil || !local.borrowed {
		q.slots <- struct{}{}
		j.hasSlot = true
	}
	// The broker's expiry spares what has been prefetched, so the deadline is checked here too.
	if late := time.Since(deadline); limited && late >= 0 {
		j.skipped = true
		q.skipped.add(late)
	}
	return !j.skipped
}

// answer sends the result or the error, unless the caller has stopped waiting.
func (q *queue) answer(j *job) {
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
}

func (q *queue) sendReply(j *job) error {
	now := time.Now()
	reply := bus.Message{
		Name: replyName, ID: uuid.NewString(), CorrelationID: j.delivery.CorrelationID, Timestamp: now,
		ContentType: codec.ContentType, Transient: true, Body: j.result,
	}
	if len(j.failures) > 0 {
		reply.Name = exceptions.ReplyName
		reply.Body = exceptions.Codec{Exclude: q.host.config.ExcludeExceptions}.Encode(j.failures[0].err)
	} else if reply.Body == nil {
		reply.Body = []byte("{}") // the result is struct{}, and the method leaves it out
	}
	if local := j.worker.local; local != nil {
		local.reply <- reply
		return nil
	}
	return q.host.bus.Reply(&j.ctx, j.delivery.ReplyTo, reply)
}

func (q *queue) reportExpiredCommands(s summary) {
	q.log.Warn("dropped commands whose deadline had passed; if this service is not behind, its clock is ahead of the caller's",
		"count", s.count, "total", s.total, "late", s.worst)
}
