package outbox

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// database is what this package needs of pgx or database/sql. Parameters are
// strings, integers and bytes, which every PostgreSQL driver takes.
type database interface {
	begin(ctx context.Context) (transaction, error)
	// listen lends a pgx connection that is thrown away afterwards, or returns errCannotListen.
	listen(ctx context.Context, use func(*pgx.Conn) error) error
}

type transaction interface {
	exec(ctx context.Context, query string, args ...any) (affected int64, err error)
	// query scans each row into dest, and then calls each, if that is not nil.
	query(ctx context.Context, query string, args, dest []any, each func()) error
	commit(ctx context.Context) error
	rollback(ctx context.Context)
}

// transact commits if work succeeds, and rolls back on an error or a panic.
func transact(ctx context.Context, db database, work func(transaction) error) error {
	tx, err := db.begin(ctx)
	if err != nil {
		return err
	}
	defer tx.rollback(ctx)
	if err := work(tx); err != nil {
		return err
	}
	return tx.commit(ctx)
}

type rows interface {
	Next() bool
	Scan(dest ...any) error
	Err() error
}

func scan(r rows, dest []any, each func()) error {
	for r.Next() {
		if err := r.Scan(dest...); err != nil {
			return err
		}
		if each != nil {
			each()
		}
	}
	return r.Err()
}

type pgxDatabase struct{ pool *pgxpool.Pool }

func (d pgxDatabase) begin(ctx context.Context) (transaction, error) {
	tx, err := d.pool.Begin(ctx)
	return pgxTx{tx}, err
}

func (d pgxDatabase) listen(ctx context.Context, use func(*pgx.Conn) error) error {
	pooled, err := d.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer conn.Close(ctx)
	return use(conn)
}

type pgxTx struct{ tx pgx.Tx }

func (t pgxTx) exec(ctx context.Context, query string, args ...any) (int64, error) {
	tag, err := t.tx.Exec(ctx, query, args...)
	return tag.RowsAffected(), err
}

func (t pgxTx) query(ctx context.Context, query string, args, dest []any, each func()) error {
	r, err := t.tx.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	defer r.Close()
	return scan(r, dest, each)
}

func (t pgxTx) commit(ctx context.Context) error { return t.tx.Commit(ctx) }
func (t pgxTx) rollback(ctx context.Context)     { _ = t.tx.Rollback(ctx) } // on failure pgx closes the connection

type sqlDatabase struct{ db *sql.DB }

func (d sqlDatabase) begin(ctx context.Context) (transaction, error) {
	tx, err := d.db.BeginTx(ctx, nil)
	return sqlTx{tx}, err
}

// listen dials beside the pool, which may have room for only one connection.
func (d sqlDatabase) listen(ctx context.Context, use func(*pgx.Conn) error) error {
	pooled, err := d.db.Conn(ctx)
	if err != nil {
		return err
	}
	var config *pgx.ConnConfig
	err = pooled.Raw(func(driver any) error {
		inner, ok := driver.(interface{ Conn() *pgx.Conn })
		if !ok {
			return errCannotListen
		}
		config = inner.Conn().Config()
		return nil
	})
	if _ = pooled.Close(); err != nil {
		return err
	}
	config.OnNotification = nil // the copy's would deliver to the pooled connection
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(conn)
}

type sqlTx struct{ tx *sql.Tx }

func (t sqlTx) exec(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := t.tx.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (t sqlTx) query(ctx context.Context, query string, args, dest []any, each func()) error {
	r, err := t.tx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer r.Close()
	return scan(r, dest, each)
}

func (t sqlTx) commit(context.Context) error { return t.tx.Commit() }
func (t sqlTx) rollback(context.Context)     { _ = t.tx.Rollback() }
