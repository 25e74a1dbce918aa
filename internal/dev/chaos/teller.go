package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/host/outbox"
)

const (
	accounts = 100
	tellers  = 2 // in each process
	// transitLimit is about two transfers. It keeps the tellers from outrunning the handlers on a slow machine.
	transitLimit = 75_000
)

var errCalledOff = errors.New("rolling back, on purpose")

// teller starts transfers.
type teller struct {
	pool   *pgxpool.Pool
	outbox *outbox.Outbox
	ledger *ledger
}

func (t *teller) work(rate int, toggle <-chan os.Signal) {
	stop := make(chan struct{})
	var running sync.WaitGroup
	repeat(&running, stop, tellers, rate, t.transfer)
	<-toggle
	close(stop)
	running.Wait()
	fmt.Println("tellers stopped")
}

func (t *teller) transfer() {
	ctx := context.Background()
	m := transfer{Payer: 1 + rand.Int64N(accounts), Payee: 1 + rand.Int64N(accounts), Cents: 1 + rand.Int64N(100_000), Sent: time.Now()}
	err := pgx.BeginFunc(ctx, t.pool, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `WITH debit AS (
				UPDATE accounts SET balance = balance - $3, in_transit = in_transit + $3 WHERE id = $1 AND in_transit < $4 RETURNING id)
			INSERT INTO transfers (payer, payee, cents) SELECT id, $2, $3 FROM debit RETURNING id`, m.Payer, m.Payee, m.Cents, transitLimit).Scan(&m.N)
		if err != nil {
			return err
		}
		err = t.outbox.In(tx).With(outbox.Key(fmt.Sprint(m.Payer))).Publish(ctx, debited{transfer: m})
		if err == nil && m.N%19 == 0 {
			return errCalledOff
		}
		return err
	})
	switch {
	case err == nil:
		t.ledger.write(confirmed, m.N, m.Sent)
	case errors.Is(err, pgx.ErrNoRows): // the payer is at the limit
	case errors.Is(err, errCalledOff):
		t.ledger.write(rolledBack, m.N, m.Sent)
	default:
		log.Printf("transfer %d: %v", m.N, err)
		t.ledger.write(unconfirmed, m.N, m.Sent)
	}
}
