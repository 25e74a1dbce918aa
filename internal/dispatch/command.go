package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/envelope"
)

// isStored reports whether the command runs even if its caller has stopped waiting.
func (j *Job) isStored() bool { return j.Delivery.Headers[bus.HeaderWaitsUntil] != nil }

// answer sends the result or the error, and reports whether a caller was still waiting for it.
func (p *Pipeline) answer(j *Job) (heard bool) {
	if j.result == nil && len(j.failures) == 0 && j.last().needsResult {
		j.fail(nil, fmt.Errorf("the command ended with no result: %s", cmp.Or(j.stopReason, "middleware passed over its handler")))
	}
	p.logFailures(j, slog.LevelWarn, "command failed")
	err := j.ctx.Err()
	if err == nil {
		err = p.sendReply(j)
	}
	if errors.Is(err, bus.ErrLimit) {
		j.failures = []failure{{err: fmt.Errorf("the command ran, but its reply cannot be sent: %w", err)}}
		p.logFailures(j, slog.LevelError, "command failed")
		err = p.sendReply(j)
	}
	if err != nil {
		p.logger(j.scope, j.last()).WarnContext(&j.ctx, "the caller gets no reply", "cause", err.Error())
	}
	_, gone := passed(&j.Delivery.Message, bus.HeaderWaitsUntil)
	return err == nil && !gone
}

func (p *Pipeline) sendReply(j *Job) error {
	now := time.Now()
	reply := bus.Message{
		Name: codec.ReplyName, ID: uuid.NewString(), CorrelationID: j.Delivery.CorrelationID, Timestamp: now,
		AppID: codec.ReplyAppID, ContentType: codec.ContentTypeJSON, Transient: true, Body: j.result,
	}
	if len(j.failures) > 0 {
		reply.Name = envelope.ReplyName
		reply.Body = envelope.Codec{Exclude: p.config.ExcludeExceptions}.Encode(j.err())
	} else {
		// The caller can read the codec that it wrote in.
		if reply.Body == nil {
			reply.Body = j.reading.Codec.EmptyResult() // the method leaves out a struct{}
		}
		reply.ContentType = j.reading.Codec.ContentType(reply.Body)
	}
	if via := j.Delivery.Headers[bus.HeaderReplyVia]; via != nil {
		reply.Headers = bus.Headers{bus.HeaderReplyVia: via}
		if j.isStored() {
			reply.Headers[bus.HeaderWaitsUntil] = j.Delivery.Headers[bus.HeaderWaitsUntil]
		}
	}
	for _, o := range p.config.Observers {
		o.Reply(&j.ctx, &reply)
	}
	if j.Local != nil {
		j.Local.Reply <- reply
		return nil
	}
	return p.config.Bus.Reply(&j.ctx, j.Delivery.ReplyTo, reply)
}

// last returns the handler that failed last or, with no failure, ran last. It is nil if none was run.
func (j *Job) last() *handler {
	if n := len(j.failures); n > 0 {
		return j.failures[n-1].handler
	}
	return j.handled[len(j.handled)-1]
}
