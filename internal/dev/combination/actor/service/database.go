package service

import (
	"context"
	"errors"
	"net"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/host/outbox"
)

// PoolSize is pgx's default on a machine with up to four cores. It is set, so that a larger machine plays the same draws.
const PoolSize = 4

// database is an instance's pool.
type database struct {
	*pgxpool.Pool
	hangUp context.CancelFunc
}

// openDatabase also brings the outbox's tables up to the version of this program.
func openDatabase(url string) (*database, error) {
	if url == "" {
		return nil, errors.New("the inbox listener needs the URL of a database")
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	open, hangUp := context.WithCancel(context.Background())
	dial := config.ConnConfig.DialFunc
	config.MaxConns = PoolSize
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(open, func() { _ = conn.Close() }) // the pool may have closed it already
		}
		return conn, err
	}
	pool, err := pgxpool.NewWithConfig(open, config)
	if err != nil {
		hangUp()
		return nil, err
	}
	db := &database{pool, hangUp}
	if err := outbox.Migrate(open, pool); err != nil {
		db.close()
		return nil, err
	}
	return db, nil
}

// close cuts the connections as the end of a process would, so that a handler
// that outlives its host loses its transaction. It does not wait for that handler.
func (d *database) close() {
	d.hangUp()
	go d.Close()
}
