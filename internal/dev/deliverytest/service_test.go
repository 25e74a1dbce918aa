package deliverytest

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/listener"
)

const (
	workQueue  = "work"
	errorQueue = workQueue + ".error"
	// temporaryExpiry is how long a queue per instance outlives its connection.
	temporaryExpiry = 2 * time.Second
	// shortShutdown is the shutdown timeout of an instance whose handlers are meant to outlast it.
	shortShutdown = 300 * time.Millisecond
	// batchSize is the batch tag of batchListener.
	batchSize = 8
)

// service describes a program that reads the work queue.
type service struct {
	Queue      hostbuilder.Queue
	Tasks      bool // it takes tasks, and not events
	Inbox      bool // and takes those through an inbox of its own
	Batches    bool // it takes events in batches
	Replay     bool // it keeps the audit log, and replays it at each start
	ListenFrom time.Time
	Shutdown   time.Duration
	Publish    time.Duration // its publish timeout
	Expiry     time.Duration // of its temporary queues, if not temporaryExpiry

	also []listener.Definition // further listeners; a child process gets none
}

// These services retry only after a minute, so a key that fails stays in its retry for the whole test.
var (
	oneWorker   = service{}
	manyWorkers = service{Tasks: true}
	batched     = service{Batches: true}
	partitioned = service{Queue: hostbuilder.Queue{Partition: "Key", Retry: []time.Duration{time.Minute}}}
	ordered     = service{Queue: hostbuilder.Queue{Ordered: true, Retry: []time.Duration{time.Minute}}}
	stream      = service{Queue: hostbuilder.Queue{Kind: bus.Stream}}
)

func (s service) withPrefetch(n int) service {
	s.Queue.Prefetch = n
	return s
}

func (s service) withShutdown(timeout time.Duration) service {
	s.Shutdown = timeout
	return s
}

func (s service) listeningFrom(t time.Time) service {
	s.ListenFrom = t
	return s
}

func (s service) with(listeners ...listener.Definition) service {
	s.also = listeners
	return s
}

func (s service) builder(handle handler) *hostbuilder.Builder {
	reader := listener.Of[eventListener]()
	switch {
	case s.Inbox:
		reader = listener.Of[inboxListener]()
	case s.Tasks:
		reader = listener.Of[taskListener]()
	case s.Batches:
		reader = listener.Of[batchListener]()
	}
	b := hostbuilder.New().AddListeners(reader).AddListeners(s.also...).RegisterDependencies(fx.Supply(handle)).
		DeclareQueue(workQueue, s.Queue).WithTemporaryExpiry(cmp.Or(s.Expiry, temporaryExpiry))
	if s.Inbox {
		b = b.RegisterDependencies(outboxtest.Module())
	}
	if s.Replay {
		b = b.WithAuditLog().Replay(host.Replay{})
	}
	if !s.ListenFrom.IsZero() {
		b = b.ListenFrom(s.ListenFrom)
	}
	if s.Publish > 0 {
		b = b.WithPublishTimeout(s.Publish)
	}
	if s.Shutdown > 0 {
		b = b.WithShutdownTimeout(s.Shutdown)
	}
	return b
}

type eventListener struct {
	_      listener.Queue `queue:"work"`
	_      listener.Topic[event]
	Handle handler `inject:""`
}

func (l *eventListener) On(ctx context.Context, e event) error { return l.Handle(ctx, e.item) }

type batchListener struct {
	_      listener.Queue        `queue:"work"`
	_      listener.Topic[event] `batch:"8"`
	Handle handler               `inject:""`
}

func (l *batchListener) On(ctx context.Context, events []event) error {
	for _, e := range events {
		if err := l.Handle(ctx, e.item); err != nil {
			return err
		}
	}
	return nil
}

type taskListener struct {
	_      listener.Task[task]
	Handle handler `inject:""`
}

func (l *taskListener) Do(ctx context.Context, t task) error { return l.Handle(ctx, t.item) }

type inboxListener struct {
	_      listener.Task[task] `inbox:"true"`
	Handle handler             `inject:""`
}

func (l *inboxListener) Do(ctx context.Context, t task) error { return l.Handle(ctx, t.item) }
