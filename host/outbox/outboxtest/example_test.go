package outboxtest_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type Reminder struct {
	publisher.DomainTask `queue:"reminders"`
	Booking              int
}

type Reconcile struct {
	publisher.DomainTask `queue:"books"`
}

type Office struct {
	_ listener.Task[Reminder]
	_ listener.Task[Reconcile] `cron:"0 2 * * *"`
}

func (*Office) Remind(r Reminder) { fmt.Println("reminder for booking", r.Booking) }

func (*Office) Reconcile(ctx context.Context, _ Reconcile) {
	fmt.Println("reconciled at", listener.Delivery(ctx).Time.UTC().Format("15:04"))
}

// Two reminders are scheduled and one is cancelled. Then a day passes, with its nightly job.
func Example_time() {
	ctx, b := context.Background(), testbus.New()
	noon := b.Now().Truncate(24 * time.Hour).Add(36 * time.Hour) // so that the order is the same on every run
	if err := b.Advance(ctx, noon.Sub(b.Now())); err != nil {
		log.Fatal(err)
	}
	h, err := hostbuilder.New().WithBus(b).AddListeners(listener.Of[Office]()).RegisterDependencies(outboxtest.Module()).Start()
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	p := h.Publisher()
	for _, booking := range []int{7, 8} {
		id := publisher.ScheduleID(fmt.Sprint("reminder/", booking))
		if err := p.With(publisher.After(24*time.Hour), id).Publish(ctx, Reminder{Booking: booking}); err != nil {
			fmt.Println(err)
		}
	}
	fmt.Println(p.Cancel(ctx, "reminder/8"))
	if err := b.Advance(ctx, 24*time.Hour); err != nil {
		fmt.Println(err)
	}
	fmt.Println(p.Cancel(ctx, "reminder/7"))
	// Output:
	// true <nil>
	// reconciled at 02:00
	// reminder for booking 7
	// false <nil>
}
