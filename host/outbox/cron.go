package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	_ "time/tzdata" // for a zone tag on a system that has no zone files

	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/wait"
	"github.com/nijn/nijn/publisher"
)

// No tick is written ahead. Each instance follows its own tags, and at a tick
// the first to reach the job's row publishes the task.
//
// The row also has the rule that was last in force, and a start makes up for a
// missed tick only if that rule has it too. While instances with different tags run
// side by side, each keeps noting its rule, so that the one to stay has the last word.

const (
	noteRulesEvery = 10 * time.Second
	// A job whose last tick is further ahead than this has been moved on by a wrong clock, or by a test's Advance.
	// A running instance allows more, or each tick would run twice beside one whose clock stays ahead.
	aheadAtStart, aheadWhileRunning = time.Minute, 25 * time.Hour
)

// cron publishes the ticks of a service's cron tags.
type cron struct {
	*relay
	publisher *publisher.Publisher
	queues    []string // all that the service reads
	started   time.Time
	failing   reminder

	mu   sync.Mutex // guards each job's Until, which is zero before the start
	jobs []*cronJob
}

// adopt implements [host.Plugin.Cron].
func (c *cron) adopt(s *routes.Service) {
	for _, q := range s.Queues {
		c.queues = append(c.queues, q.Name)
	}
	for _, tag := range s.Crons {
		c.jobs = append(c.jobs, &cronJob{store.Job{Queue: tag.Queue, Task: tag.Name, Rule: tag.Expression + " " + tag.Zone}, tag})
	}
}

// start finds out where each job goes on from.
func (c *cron) start(ctx context.Context) error {
	c.started = c.now()
	if err := c.checkTasks(ctx); err != nil {
		return err
	}
	stored, err := c.db.Jobs(ctx, c.settings.Prefix)
	if err != nil {
		return fmt.Errorf("read the cron jobs: %w", err)
	}
	c.mu.Lock()
	for _, j := range c.jobs {
		j.Until = c.started
		if row := rowOf(stored, j.Job); row.Rule == j.Rule || j.sharesMissedTick(row, c.started) {
			j.Until = wait.Earlier(row.Until, c.started)
		}
	}
	c.mu.Unlock()
	return errors.Join(c.rewind(ctx, stored, aheadAtStart), c.noteRules(ctx, stored))
}

// checkTasks refuses a task that could never be sent. No middleware sees the trial.
func (c *cron) checkTasks(ctx context.Context) error {
	var found mistake.List
	for _, j := range c.jobs {
		if _, err := c.rowsOf(ctx, publisher.New(c.bus), j.tag, c.started); err != nil {
			found.Add(mistake.Mistake{
				Where: fmt.Sprintf("task %q on queue %q", j.Task, j.Queue), Cause: "it has cron, but its zero value cannot be sent: " + err.Error(),
				Fix: "let the zero value encode, or give cron a task type of its own with no fields",
			})
		}
	}
	return found.Err()
}

// rewind takes the jobs that are too far ahead back to now. They would not tick until the clock had caught up.
// It reads the clock after the times that it compares with it, since a test may be moving both.
func (c *cron) rewind(ctx context.Context, stored []store.Job, allowed time.Duration) error {
	for _, j := range c.jobs {
		c.mu.Lock()
		row, now := rowOf(stored, j.Job), c.now()
		if j.Until.Sub(now) > allowed {
			j.Until = now
		}
		c.mu.Unlock()
		if row.Until = now; row.LastTick.Sub(now) <= allowed {
			continue
		}
		rewound, err := c.db.Rewind(ctx, c.settings.Prefix, row)
		if err != nil {
			return fmt.Errorf("rewind the cron job of %s: %w", row.Task, err)
		}
		if rewound {
			c.log.Warn("a clock that was ahead has moved this cron job on; it goes on from now, and may repeat a tick",
				"task", row.Task, "queue", row.Queue, "last_tick", row.LastTick)
		}
	}
	return nil
}

// rowOf returns the zero job if j is not among the rows.
func rowOf(rows []store.Job, j store.Job) store.Job {
	if i := slices.IndexFunc(rows, func(row store.Job) bool { return row.Queue == j.Queue && row.Task == j.Task }); i >= 0 {
		return rows[i]
	}
	return store.Job{}
}

// noteRules stores this instance's rules where others are stored. A task on one of its queues that has no tag here gets the empty rule.
func (c *cron) noteRules(ctx context.Context, stored []store.Job) error {
	own := make([]store.Job, len(c.jobs))
	for i, j := range c.jobs {
		own[i] = c.stateOf(j)
	}
	for _, row := range stored {
		if slices.Contains(c.queues, row.Queue) && rowOf(own, row).Rule == "" {
			own = append(own, store.Job{Queue: row.Queue, Task: row.Task})
		}
	}
	for _, j := range own {
		if rowOf(stored, j).Rule == j.Rule {
			continue
		}
		if err := c.db.NoteJob(ctx, c.settings.Prefix, j); err != nil {
			return fmt.Errorf("note the cron rule of %s: %w", j.Task, err)
		}
	}
	return nil
}

// keepRules reports no fault: it is soon called again, and the relay tells of a database that is down.
func (c *cron) keepRules(ctx context.Context) {
	if stored, err := c.db.Jobs(ctx, c.settings.Prefix); err == nil {
		_ = errors.Join(c.rewind(ctx, stored, aheadWhileRunning), c.noteRules(ctx, stored))
	}
}

func (c *cron) run(looking, sending context.Context) {
	for noted := time.Now(); looking.Err() == nil; {
		err := c.tick(sending)
		if time.Since(noted) >= noteRulesEvery {
			noted = time.Now()
			c.keepRules(looking)
		}
		pause := noteRulesEvery
		if next := c.next(); !next.IsZero() {
			pause = min(next.Sub(c.now()), c.lookEvery) // the clock may be set meanwhile
		}
		if err != nil && looking.Err() == nil {
			if pause = pauseAfterFault; c.failing.isDue() {
				c.log.Warn("cannot publish a cron tick yet; it is tried again", "cause", err.Error())
			}
		}
		wait.For(looking, pause)
	}
	c.keepRules(sending)
}
