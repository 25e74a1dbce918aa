package outbox

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
)

const (
	headerKey = "outbox-key"
	// lanes is how many relays can work at once. A key's lane is stored, so it never changes.
	lanes = 8
	// rowsPerInsert stays far below PostgreSQL's 65,535 parameters.
	rowsPerInsert = 500
)

// sink stores messages in tx, in place of sending them.
func (s *store) sink(tx transaction) delivery.Sink {
	var mu sync.Mutex // a transaction takes one statement at a time
	return func(ctx context.Context, msgs []bus.Message, isTask func(int) bool) error {
		if tx == nil {
			return errors.New("outbox: the transaction is nil")
		}
		// All are checked first, so that a bad one leaves no others behind.
		args := make([][]any, len(msgs))
		for i := range msgs {
			var err error
			if args[i], err = s.columns(&msgs[i], isTask(i)); err != nil {
				return fmt.Errorf("outbox: store %s: %w", msgs[i].Name, err)
			}
		}
		mu.Lock()
		defer mu.Unlock()
		for chunk := range slices.Chunk(args, rowsPerInsert) {
			if _, err := tx.exec(ctx, insert(len(chunk)), slices.Concat(chunk...)...); err != nil {
				return fmt.Errorf("outbox: store %s: %w", msgs[0].Name, err)
			}
		}
		return nil
	}
}

func (s *store) columns(m *bus.Message, task bool) ([]any, error) {
	key, _ := m.Headers.Text(headerKey)
	if len(key) > bus.MaxName || !utf8.ValidString(key) || strings.ContainsRune(key, 0) {
		return nil, fmt.Errorf("%w: the key must be text of up to %d bytes", bus.ErrLimit, bus.MaxName)
	}
	if err := m.Check(s.settings.MaxBody); err != nil {
		return nil, err
	}
	properties, err := encode(m, task)
	return []any{s.settings.Prefix, int64(crc32.ChecksumIEEE([]byte(key)) % lanes), key, properties, m.Body}, err
}

func insert(rows int) string {
	var b strings.Builder
	b.WriteString("INSERT INTO nijn_outbox (prefix, lane, key, properties, body) VALUES ")
	for i := range rows {
		if i > 0 {
			b.WriteByte(',')
		}
		fmt.Fprintf(&b, "($%d,$%d,$%d,$%d,$%d)", 5*i+1, 5*i+2, 5*i+3, 5*i+4, 5*i+5)
	}
	return b.String()
}
