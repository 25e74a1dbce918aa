package outbox

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/nijn/nijn/bus"
)

const (
	headerKey = "outbox-key"
	// lanes is how many relays can work at once. A key's lane is stored, so it never changes.
	lanes = 8
	// rowsPerInsert stays far below PostgreSQL's 65,535 parameters.
	rowsPerInsert = 500
)

// scope is the transaction that a context's messages go to.
type scope struct {
	mu sync.Mutex // a transaction takes one statement at a time
	tx transaction
}

type txKey struct{}

// divertInInbox is publish middleware: what an inbox handler publishes joins its transaction.
func (s *store) divertInInbox(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
	if in, ok := ctx.Value(txKey{}).(*scope); ok {
		return s.divert(ctx, in, msgs, next)
	}
	return next(ctx)
}

// divert stores messages in place of sending them. A call goes on as it is.
func (s *store) divert(ctx context.Context, in *scope, msgs []bus.Message, next func(context.Context) error) error {
	if msgs[0].IsCall() {
		return next(ctx)
	}
	// All are checked first, so that a bad one leaves no others behind.
	args := make([][]any, len(msgs))
	for i := range msgs {
		var err error
		if args[i], err = s.columns(&msgs[i]); err != nil {
			return fmt.Errorf("outbox: store %s: %w", msgs[i].Name, err)
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for chunk := range slices.Chunk(args, rowsPerInsert) {
		if _, err := in.tx.exec(ctx, insert(len(chunk)), slices.Concat(chunk...)...); err != nil {
			return fmt.Errorf("outbox: store %s: %w", msgs[0].Name, err)
		}
	}
	return nil
}

func (s *store) columns(m *bus.Message) ([]any, error) {
	key, _ := m.Headers.Text(headerKey)
	if len(key) > bus.MaxName || !utf8.ValidString(key) || strings.ContainsRune(key, 0) {
		return nil, fmt.Errorf("%w: the key must be text of up to %d bytes", bus.ErrLimit, bus.MaxName)
	}
	if err := m.Check(s.settings.MaxBody); err != nil {
		return nil, err
	}
	properties, err := encode(m)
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
