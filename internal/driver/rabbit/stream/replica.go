package stream

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

const replicaLookEvery = 10 * time.Second

// Locate returns a connection to a node that has a replica of the stream, since
// no other can serve it. That is the usual one if possible, and else one of the
// reader's own, which lasts until ctx ends. The stream has to be declared.
func (r *Reader) Locate(ctx context.Context, usual *transport.Connection) (*transport.Connection, error) {
	if d := r.detour; d.Connection != nil {
		if r.tryReplica(ctx, d.Connection) == nil {
			return d.Connection, nil
		}
		d.Close()
		r.detour = transport.Detour{}
	}
	err := r.tryReplica(ctx, usual)
	if !lacksReplica(err) {
		return usual, err
	}
	for d := range r.client.Detours(ctx, usual, "reading a stream") {
		if r.tryReplica(ctx, d.Connection) == nil {
			r.log.Info("the node has no replica of the stream, so it is read from another", "address", d.Address())
			r.detour = d
			return d.Connection, nil
		}
		d.Close()
	}
	return nil, fmt.Errorf("%w; list a node that has one among the broker's URLs, or add a replica with rabbitmq-streams add_replica", err)
}

// WatchReplica returns once conn's node has lost its replica, or ctx ends. The
// broker tells a consumer nothing of that, and only falls silent.
func (r *Reader) WatchReplica(ctx context.Context, conn *transport.Connection) error {
	for wait.For(ctx, replicaLookEvery) {
		if err := r.tryReplica(ctx, conn); lacksReplica(err) {
			return err
		}
	}
	return context.Cause(ctx)
}

func (r *Reader) tryReplica(ctx context.Context, conn *transport.Connection) error {
	ch, err := conn.BorrowChannel(ctx)
	if err != nil {
		return err
	}
	defer ch.Close()
	v := seeker{ch: ch, stream: r.client.Names.Full(r.stream), err: ch.Qos(1, 0, false)}
	v.attach("next")
	return v.err
}

// lacksReplica reads the broker's text, which is all that it gives.
func lacksReplica(err error) bool {
	o := transport.Objection(err)
	return o != nil && strings.Contains(o.Reason, "running replica on the local node")
}
