package service

import (
	"context"

	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Listener chooses the shape of the handlers.
type Listener int

// The listeners that a [Config] can name.
const (
	Single Listener = iota // one handler, one job at a time
	Batch                  // one handler that takes a slice
	Chain                  // two steps
	Inbox                  // one handler in a transaction, which writes a row and publishes a [FollowUp]
)

var listeners = map[Listener]listener.Definition{
	Single: listener.Of[single](),
	Batch:  listener.Of[batch](),
	Chain:  listener.Of[chain](),
	Inbox:  listener.Of[inbox](),
}

// Steps is how many handlers each job passes.
func (l Listener) Steps() int32 {
	if l == Chain {
		return 2
	}
	return 1
}

type single struct {
	_ listener.Queue `queue:"jobs"`
	_ listener.Topic[Job]

	Worker *worker `inject:""`
}

func (s *single) Handle(ctx context.Context, j Job) error { return s.Worker.run(ctx, 1, j) }

type batch struct {
	_ listener.Queue `queue:"jobs"`
	_ listener.Topic[Job]

	Worker *worker `inject:""`
}

func (b *batch) Handle(ctx context.Context, jobs []Job) error { return b.Worker.run(ctx, 1, jobs...) }

type inbox struct {
	_ listener.Queue      `queue:"jobs"`
	_ listener.Topic[Job] `inbox:"true"`

	Worker    *worker              `inject:""`
	Publisher *publisher.Publisher `inject:""`
}

// Handle writes first, so that whatever then befalls the job has something to roll back.
func (i *inbox) Handle(ctx context.Context, j Job) error {
	return i.Worker.runAfter(ctx, func() error { return i.Worker.takeEffect(ctx, i.Publisher, j) }, 1, j)
}

type chain struct {
	_ listener.Queue      `queue:"jobs"`
	_ listener.Topic[Job] `method:"First" step:"1"`
	_ listener.Topic[Job] `method:"Second" step:"2"`

	Worker *worker `inject:""`
}

func (c *chain) First(ctx context.Context, j Job) error  { return c.step(ctx, 1, j) }
func (c *chain) Second(ctx context.Context, j Job) error { return c.step(ctx, 2, j) }

// step obeys odd jobs in the first step and even ones in the second. The other step just succeeds.
func (c *chain) step(ctx context.Context, step int32, j Job) error {
	if j.ID%2 != step%2 {
		j = Job{ID: j.ID}
	}
	return c.Worker.run(ctx, step, j)
}
