package intake

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/intake/marks"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
)

// leastPatience is how long the broker gets for each step of a detach, however late that is.
const leastPatience = 2 * time.Second

// queue is one queue's life: its sources feed the scheduler, and its workers take from that.
type queue struct {
	*scheduler
	intake  *Intake
	log     *slog.Logger
	workers []*worker
	history history
	awaited awaited
	fault   atomic.Pointer[error] // why a source cannot be opened

	// own is the source on the queue itself, if that was opened at the start; replay is the one on the audit log.
	own, replay, retries *source

	busy sync.WaitGroup // its workers, and the goroutines that feed them
	idle chan struct{}  // closed when none is left
	// taking ends at stop, and working when workers are to start on nothing more.
	taking, working         context.Context
	stopTaking, stopWorking context.CancelFunc
}

func (in *Intake) newQueue(route *routes.Queue) *queue {
	q := &queue{intake: in, log: in.config.Log.With("queue", route.Name), idle: make(chan struct{})}
	q.working, q.stopWorking = context.WithCancel(context.Background())
	q.taking, q.stopTaking = context.WithCancel(q.working)
	q.scheduler = newScheduler(q.taking, q.working, route, &in.paused)
	q.pipeline, q.clock = dispatch.New(route, in.config), in.config.Bus.Settings().WithDefaults().Clock
	q.pace = newPace(route.Rate, q.clock)
	for range route.Concurrency {
		q.workers = append(q.workers, q.newWorker())
	}
	return q
}

// attach opens the queue's first sources. No handler runs until start.
func (q *queue) attach(ctx context.Context) (err error) {
	route := q.route
	q.history.began = time.Now()
	if name := route.Marks(); name != "" {
		if q.marks, err = marks.Open(ctx, q.intake.config.Bus, name, q.log); err != nil {
			return err
		}
		q.marks.Patient = route.Partitioned || route.Ordered
	}
	// A stream has a history of its own.
	replays := q.intake.replay != nil && route.Carries == contract.Event && route.Kind != bus.Stream
	if replays {
		if q.replay, err = q.openReplay(ctx); err != nil {
			return err
		}
	}
	// Others can work on a shared queue during the replay. One's own has to be watched, as it can expire.
	if !replays || route.PerInstance() {
		if q.own, err = q.openOwn(ctx); err != nil {
			return err
		}
	}
	if route.Returns != "" && q.wantsRetries() {
		q.retries, err = q.openRetries(ctx)
	}
	return err
}

func (q *queue) start() {
	q.log.Info("listening", "listeners", listenerNames(q.route), "concurrency", q.route.Concurrency)
	q.feed(func() {
		if q.replay != nil {
			q.replayAndJoin()
		}
		if q.own != nil {
			q.pump(q.own)
		}
	})
	if q.route.Returns != "" {
		q.feed(q.followRetries)
		q.busy.Go(func() { q.report(q.own) })
	}
	for _, w := range q.workers {
		q.busy.Add(1)
		go w.work(false)
	}
	go func() {
		q.busy.Wait()
		close(q.idle)
	}()
}

// feed runs a goroutine that brings the scheduler deliveries.
func (q *queue) feed(run func()) {
	q.changing(func() { q.feeders++ })
	q.busy.Go(func() {
		defer q.changing(func() { q.feeders-- })
		run()
	})
}

func (q *queue) health() error {
	for _, s := range q.currentSources() {
		// A source that has run dry is about to be closed.
		if err := s.Health(); err != nil && (!s.passing || !errors.Is(err, bus.ErrClosed)) {
			return err
		}
	}
	if err := q.fault.Load(); err != nil {
		return *err
	}
	return nil
}

// stop takes no more messages, and goes on with those it has fetched for no longer than grace.
func (q *queue) stop(grace time.Duration) {
	q.awaited.then(func() {
		q.changing(q.stopTaking)
		for _, s := range q.currentSources() {
			s.Stop()
		}
		timer := time.AfterFunc(grace, q.quit)
		context.AfterFunc(q.working, func() { timer.Stop() })
	})
}

// quit starts on nothing more, and lets other instances have what has not been started.
func (q *queue) quit() {
	q.changing(func() {
		first := q.working.Err() == nil
		if q.stopWorking(); first && q.running > 0 {
			for _, s := range q.sources {
				q.giveBack(s, bus.Share)
			}
		}
	})
}

// detach withdraws the marks before the messages go back, so that the next instance finds none.
func (q *queue) detach(deadline time.Time) (err error) {
	// Each step gets half of the time that is left, so that some remains for the dependencies.
	step := func() (context.Context, context.CancelFunc) {
		return context.WithTimeout(context.Background(), max(time.Until(deadline)/2, leastPatience))
	}
	q.quit()
	q.pipeline.Flush()
	handled := q.close()
	if q.marks != nil {
		ctx, cancel := step()
		defer cancel()
		q.marks.Close(ctx, handled)
	}
	ctx, cancel := step()
	defer cancel()
	for _, s := range q.currentSources() {
		err = errors.Join(err, s.Close(ctx))
	}
	return err
}
