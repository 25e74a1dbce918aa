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
	m := &j.delivery.Message
	// The broker's expiry spares what has been prefetched, so the deadline is checked here too.
	if ns, ok := m.Headers.Int(bus.HeaderDeadline); ok {
		deadline := time.Unix(0, ns)
		if late := time.Since(deadline); late >= 0 {
			j.skipped = true
			q.skipped.add(late)
			return
		}
		j.ctx.Context, j.release = context.WithDeadline(j.ctx.Context, deadline)
	}
	switch handlers := q.candidates(m.Name); {
	case len(handlers) == 1:
		q.run(j, handlers[0])
	case m.Name == "":
		j.fail(nil, fmt.Errorf("queue %q serves several commands; set the message's type to the name of one", q.Name))
	default:
		j.fail(nil, fmt.Errorf("no handler on queue %q takes a command named %q", q.Name, m.Name))
	}
}

// answer sends the result or the error, unless the caller has stopped waiting.
func (q *queue) answer(j *job) {
	q.logFailures(j, slog.LevelWarn, "command failed")
	err := j.ctx.Err()
	if err == nil {
		err = q.host.bus.Reply(&j.ctx, j.delivery.ReplyTo, q.reply(j))
	}
	if errors.Is(err, bus.ErrLimit) {
		j.failures = []failure{{err: fmt.Errorf("the command ran, but its reply cannot be sent: %w", err)}}
		q.logFailures(j, slog.LevelError, "command failed")
		err = q.host.bus.Reply(&j.ctx, j.delivery.ReplyTo, q.reply(j))
	}
	if err != nil {
		q.logger(j, j.last()).WarnContext(&j.ctx, "the caller gets no reply", "cause", err.Error())
	}
}

func (q *queue) reply(j *job) bus.Message {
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
	return reply
}

func (q *queue) reportExpiredCommands(s summary) {
	q.log.Warn("dropped commands whose deadline had passed; if this service is not behind, its clock is ahead of the caller's",
		"count", s.count, "total", s.total, "late", s.worst)
}
