package outbox

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/store"
)

const headerKey = "outbox-key"

// writer stores messages in a transaction, in place of sending them.
type writer struct {
	*service
	// stored is told the id of the first message of each Publish.
	stored func(id string)

	mu sync.Mutex // a transaction takes one statement at a time
	tx store.Appender
}

func (s *service) writerTo(tx store.Appender, stored func(id string)) *writer {
	return &writer{service: s, tx: tx, stored: stored}
}

func (w *writer) store(ctx context.Context, msgs []bus.Message, isTask func(int) bool) error {
	// All are checked first, so that a bad one leaves no others behind.
	rows := make([]store.Row, len(msgs))
	for i := range msgs {
		var err error
		if rows[i], err = w.row(&msgs[i], isTask(i)); err != nil {
			return fmt.Errorf("outbox: store %s: %w", msgs[i].Name, err)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.tx.Append(ctx, w.settings.Prefix, rows); err != nil {
		return fmt.Errorf("outbox: store %s: %w", msgs[0].Name, err)
	}
	w.stored(msgs[0].ID)
	return nil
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
