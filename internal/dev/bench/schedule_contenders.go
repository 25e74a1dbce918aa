package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	"go.uber.org/fx"

	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// appointment is an order that is to be handled at a time.
type appointment struct {
	order
	due time.Time
}

// scheduler keeps orders in PostgreSQL until they are due.
type scheduler interface {
	// schedule returns a ticket for each appointment, by which it can be cancelled.
	schedule(ctx context.Context, tx pgx.Tx, list []appointment) (tickets []int64, err error)
	// cancel fails unless it was in time.
	cancel(ctx context.Context, tx pgx.Tx, ticket int64) error
}

// schedulerContender's start creates its tables, and gives due orders to handle until open is closed.
type schedulerContender struct {
	name  string
	start func(ctx context.Context, pool *pgxpool.Pool, url string, handle func(order), open *closers) (scheduler, error)
}

var schedulers = []schedulerContender{{baseline, startNijnScheduler}, {"river", startRiver}}

var errTooLate = errors.New("a message that was not due could not be cancelled")

type nijnScheduler struct{ box *outbox.Outbox }

func startNijnScheduler(ctx context.Context, pool *pgxpool.Pool, url string, handle func(order), open *closers) (scheduler, error) {
	if err := outbox.Migrate(ctx, pool); err != nil {
		return nil, err
	}
	var s nijnScheduler
	h, err := builder(url).RegisterDependencies(fx.Supply(pool), outbox.Module(), fx.Populate(&s.box)).
		AddListeners(listener.OfFunc(func() *sixteenAtATime { return &sixteenAtATime{handle: handle} })).Start()
	if err != nil {
		return nil, err
	}
	open.onClose(h.Close)
	return s, nil
}

func scheduleID(ticket int64) string { return "order/" + strconv.FormatInt(ticket, 10) }

func (s nijnScheduler) schedule(ctx context.Context, tx pgx.Tx, list []appointment) (tickets []int64, err error) {
	for _, a := range list {
		p := s.box.In(tx).With(publisher.At(a.due), publisher.ScheduleID(scheduleID(a.ID)))
		if err := p.Publish(ctx, orderPlaced{order: a.order}); err != nil {
			return nil, err
		}
		tickets = append(tickets, a.ID)
	}
	return tickets, nil
}

func (s nijnScheduler) cancel(ctx context.Context, tx pgx.Tx, ticket int64) error {
	inTime, err := s.box.In(tx).Cancel(ctx, scheduleID(ticket))
	if err == nil && !inTime {
		return errTooLate
	}
	return err
}

type orderJob struct{ order }

func (orderJob) Kind() string { return "order" }

type riverScheduler struct{ client *river.Client[pgx.Tx] }

func startRiver(ctx context.Context, pool *pgxpool.Pool, _ string, handle func(order), open *closers) (scheduler, error) {
	driver, warnings := riverpgxv5.New(pool), slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: warnings})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("migrate: %w", err)
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[orderJob]) error {
		handle(job.Args.order)
		return nil
	}))
	// The three numbers are those of "river bench".
	client, err := river.NewClient(driver, &river.Config{
		FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
		Workers: workers, Logger: warnings,
	})
	if err == nil {
		err = client.Start(ctx)
	}
	if err != nil {
		return nil, err
	}
	open.onClose(func() error { return client.Stop(context.WithoutCancel(ctx)) })
	return riverScheduler{client}, nil
}

func (s riverScheduler) schedule(ctx context.Context, tx pgx.Tx, list []appointment) (tickets []int64, err error) {
	jobs := make([]river.InsertManyParams, len(list))
	for i, a := range list {
		jobs[i] = river.InsertManyParams{Args: orderJob{a.order}, InsertOpts: &river.InsertOpts{ScheduledAt: a.due}}
	}
	inserted, err := s.client.InsertManyTx(ctx, tx, jobs)
	for _, result := range inserted {
		tickets = append(tickets, result.Job.ID)
	}
	return tickets, err
}

func (s riverScheduler) cancel(ctx context.Context, tx pgx.Tx, ticket int64) error {
	job, err := s.client.JobCancelTx(ctx, tx, ticket)
	if err == nil && job.State != rivertype.JobStateCancelled {
		return errTooLate
	}
	return err
}
