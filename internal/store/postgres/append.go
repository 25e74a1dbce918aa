package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

// rowsPerInsert stays far below PostgreSQL's 65,535 parameters.
const rowsPerInsert = 500

type appender struct{ tx session.Tx }

func (d *database) In(tx *sql.Tx) store.Appender { return appender{session.SQL{Tx: tx}} }

func (a appender) Append(ctx context.Context, prefix string, rows []store.Row) error {
	for chunk := range slices.Chunk(rows, rowsPerInsert) {
		args := append(make([]any, 0, 1+4*len(chunk)), prefix)
		for i := range chunk {
			args = append(args, chunk[i].Lane(), chunk[i].Key, chunk[i].Properties, chunk[i].Body)
		}
		if _, err := a.tx.Exec(ctx, insert(len(chunk)), args...); err != nil {
			return err
		}
	}
	return nil
}

func insert(rows int) string {
	var b strings.Builder
	b.WriteString("INSERT INTO nijn_outbox (prefix, lane, key, properties, body) VALUES ")
	for i := range rows {
		if i > 0 {
			b.WriteByte(',')
		}
		fmt.Fprintf(&b, "($1::text,$%d,$%d,$%d,coalesce($%d,''::bytea))", 4*i+2, 4*i+3, 4*i+4, 4*i+5)
	}
	return b.String()
}
