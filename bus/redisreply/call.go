package redisreply

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/nijn/nijn/bus"
)

// call is a request that waits for its reply on both ways back.
type call struct {
	reply       atomic.Pointer[bus.Message]
	stopWaiting context.CancelFunc
}

// Call implements [bus.Bus]. The request names both ways back, and the first reply wins.
func (r *Replies) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	l := r.link.Load()
	_, neverExpires := request.Headers[bus.HeaderWaitsUntil]
	// With no channel to name, an empty one still asks the responder to keep the reply.
	channel := ""
	if l != nil && l.subscribed.Load() {
		channel = l.channel
	} else if l == nil || !neverExpires {
		return r.under.Call(ctx, request)
	}
	headers := make(bus.Headers, len(request.Headers)+1)
	maps.Copy(headers, request.Headers)
	headers[bus.HeaderReplyVia] = channel
	request.Headers = headers

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &call{stopWaiting: cancel}
	l.calls.Store(request.CorrelationID, c)
	defer l.calls.CompareAndDelete(request.CorrelationID, c)

	reply, err := r.under.Call(ctx, request)
	if overRedis := c.reply.Load(); err != nil && overRedis != nil {
		return *overRedis, nil
	}
	return reply, err
}

// answer never blocks. It drops what is no reply, or is late or a duplicate.
func (l *link) answer(payload string) {
	reply, err := decode(payload)
	if err != nil {
		return
	}
	if waiting, ok := l.calls.LoadAndDelete(reply.CorrelationID); ok {
		c := waiting.(*call)
		c.reply.Store(&reply)
		c.stopWaiting()
	}
}
