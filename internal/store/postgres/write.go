package postgres

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

type writer struct{ tx session.Tx }

func (d *database) In(tx *sql.Tx) store.Writer { return writer{session.SQL{Tx: tx}} }

func (d *database) Write(ctx context.Context, work func(context.Context, store.Writer) error) error {
	return d.operateAfter(ctx, lapsing, func(ctx context.Context, tx session.Tx) error { return work(ctx, writer{tx}) })
}

const (
	rowColumns = `lane, key, properties, body`
	rowValues  = `$%d,$%d,$%d,coalesce($%d,''::bytea)`
)

func withRow(args []any, r *store.Row) []any {
	return append(args, r.Lane(), r.Key, r.Properties, r.Body)
}

func (w writer) Append(ctx context.Context, prefix string, rows []store.Row) error {
	return insert(ctx, w.tx, `INSERT INTO nijn_outbox (prefix, `+rowColumns+`) VALUES %s`, rowValues, prefix, rows, withRow)
}

// Schedule and Cancel each take their rows in the order of the names, so that two such calls cannot deadlock.
func (w writer) Schedule(ctx context.Context, prefix string, rows []store.Scheduled) error {
	const query = `INSERT INTO nijn_schedule (prefix, ` + rowColumns + `, due, name) VALUES %s
		ON CONFLICT (name, prefix) WHERE name IS NOT NULL DO UPDATE SET (id, due, ` + rowColumns + `) =
		(excluded.id, excluded.due, excluded.lane, excluded.key, excluded.properties, excluded.body)`
	rows = slices.SortedStableFunc(slices.Values(rows), func(a, b store.Scheduled) int { return strings.Compare(a.Name, b.Name) })
	return insert(ctx, w.tx, query, rowValues+`,$%d,nullif($%d,'')`, prefix, rows, func(args []any, r *store.Scheduled) []any {
		return append(withRow(args, &r.Row), r.Due.UnixNano(), r.Name)
	})
}

func (w writer) Cancel(ctx context.Context, prefix string, names []string) (cancelled []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	list, _ := json.Marshal(slices.Sorted(slices.Values(names))) // text always encodes
	var name string
	err = w.tx.Query(ctx, `SELECT nijn_schedule_cancel($1, ARRAY (SELECT json_array_elements_text($2::text::json)))`,
		[]any{prefix, string(list)}, []any{&name}, func() { cancelled = append(cancelled, name) })
	return cancelled, err
}

// rowsPerInsert stays far below PostgreSQL's 65,535 parameters.
const rowsPerInsert = 500

// insert puts a list of rows in the query's %s. Each is the prefix and then values, which has a %d for each argument that add appends.
func insert[R any](ctx context.Context, tx session.Tx, query, values, prefix string, rows []R, add func(args []any, row *R) []any) error {
	numbers := make([]any, strings.Count(values, "%d"))
	for chunk := range slices.Chunk(rows, rowsPerInsert) {
		args, list := append(make([]any, 0, 1+len(numbers)*len(chunk)), prefix), make([]string, len(chunk))
		for i := range chunk {
			for n := range numbers {
				numbers[n] = len(args) + 1 + n
			}
			args, list[i] = add(args, &chunk[i]), "($1::text,"+fmt.Sprintf(values, numbers...)+")"
		}
		if _, err := tx.Exec(ctx, fmt.Sprintf(query, strings.Join(list, ",")), args...); err != nil {
			return err
		}
	}
	return nil
}
