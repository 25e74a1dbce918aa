package outbox

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/wait"
)

const headerKey = "outbox-key"

// writer stores messages in a transaction, in place of sending them. It is a [delivery.Schedule].
type writer struct {
	*relay
	// unseen says that the transaction is the user's, so that nobody calls ended.
	unseen bool

	mu       sync.Mutex // a transaction takes one statement at a time
	tx       store.Writer
	stored   bool
	firstDue time.Time
}

func (w *writer) store(ctx context.Context, msgs []bus.Message, isTask func(int) bool) error {
	rows, err := w.toRows(msgs, isTask)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.tx.Append(ctx, w.settings.Prefix, rows); err != nil {
		return fmt.Errorf("outbox: store %s: %w", msgs[0].Name, err)
	}
	if w.stored = true; w.unseen {
		w.pace.expect(msgs[0].ID)
	}
	return nil
}

func (w *writer) Add(ctx context.Context, msgs []bus.Message, isTask func(int) bool, slot delivery.Slot) error {
	rows, err := w.toRows(msgs, isTask)
	if err != nil {
		return err
	}
	return w.schedule(ctx, rows, slot)
}

func (w *writer) schedule(ctx context.Context, rows []store.Row, slot delivery.Slot) error {
	waiting := make([]store.Scheduled, len(rows))
	for i, row := range rows {
		waiting[i] = store.Scheduled{Row: row, Due: slot.Due, Name: slot.ID}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.tx.Schedule(ctx, w.settings.Prefix, waiting); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	if w.firstDue = wait.Earlier(w.firstDue, slot.Due); w.unseen {
		w.scheduler.alarm.expect(slot.Due)
	}
	return nil
}

func (w *writer) Cancel(ctx context.Context, id string) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	cancelled, err := w.tx.Cancel(ctx, w.settings.Prefix, []string{id})
	if err != nil {
		return false, fmt.Errorf("outbox: %w", err)
	}
	return len(cancelled) > 0, nil
}

// ended has the relay and the scheduler look for what the transaction has written.
func (w *writer) ended() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stored {
		w.pace.noteWrite()
	}
	w.scheduler.alarm.set(w.firstDue)
}

// toRows checks all of the messages before any is written, so that a bad one leaves no others behind.
func (s *service) toRows(msgs []bus.Message, isTask func(int) bool) ([]store.Row, error) {
	rows := make([]store.Row, len(msgs))
	for i := range msgs {
		var err error
		if rows[i], err = s.row(&msgs[i], isTask(i)); err != nil {
			return nil, fmt.Errorf("outbox: store %s: %w", msgs[i].Name, err)
		}
	}
	return rows, nil
}

func (s *service) row(m *bus.Message, task bool) (store.Row, error) {
	key, _ := m.Headers.Text(headerKey)
	if len(key) > bus.MaxName || !isText(key) {
		return store.Row{}, fmt.Errorf("%w: the key must be text of up to %d bytes", bus.ErrLimit, bus.MaxName)
	}
	if err := m.Check(s.settings.MaxBody); err != nil {
		return store.Row{}, err
	}
	properties, err := encode(m, task)
	return store.Row{Key: key, Properties: properties, Body: m.Body}, err
}

// isText reports whether a database takes s as text.
func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }
