package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Booked says that money went into an account, or out of it.
type Booked struct {
	publisher.DomainEvent `topic:"account.booked"`
	Account               string
	Amount                int
}

// Bookkeeper keeps the balances up to date. Its queue is a stream, so the
// events are still there after it has handled them.
type Bookkeeper struct {
	_ listener.Sends[Booked]
	_ listener.Queue `queue:"balances" kind:"stream" retention:"30d,1GiB"`
	_ listener.Topic[Booked]

	Balances *Balances `inject:""`
	Receipts Receipts  `inject:""`
}

func init() { listener.Register[Bookkeeper]() }

// OnBooked applies every event, but a customer gets no second receipt for an old one.
func (k *Bookkeeper) OnBooked(ctx context.Context, e Booked) error {
	k.Balances.add(e.Account, e.Amount)
	if listener.Delivery(ctx).Replayed {
		return nil
	}
	select {
	case k.Receipts <- fmt.Sprintf("%s %+d", e.Account, e.Amount):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Receipts stands for what cannot be taken back, such as mail.
type Receipts chan string

// Balances is the read model. It lives in memory, and ends with its host.
type Balances struct {
	mu        sync.Mutex
	byAccount map[string]int
}

func newBalances() *Balances { return &Balances{byAccount: map[string]int{}} }

func (b *Balances) add(account string, amount int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byAccount[account] += amount
}

func (b *Balances) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var lines []string
	for _, account := range slices.Sorted(maps.Keys(b.byAccount)) {
		lines = append(lines, fmt.Sprintf("%s %d", account, b.byAccount[account]))
	}
	return "[" + strings.Join(lines, ", ") + "]"
}
