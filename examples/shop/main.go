// Shop is three services that change PostgreSQL and publish as one step.
//
//	go run ./internal/dev/postgres go run ./examples/shop
//	curl -d '{"customer":"demo","item":"hutch","quantity":1}' localhost:8080/orders
//	curl localhost:8080/orders/1
//
// Orders asks stock for the price, and stores the order with its event. Stock
// sets the goods aside, payments charges, and the order is paid. A second hutch
// is declined, three are out of stock, and a "cabbage" gives stock's typed error.
//
// The first command gives it a throwaway PostgreSQL; set DATABASE_URL to use your
// own. To run the services apart, set NIJN_URL, and give each its own -service,
// -addr and database.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/fx"

	"github.com/nijn/nijn/examples/internal/demo"
	"github.com/nijn/nijn/examples/shop/orders"
	"github.com/nijn/nijn/examples/shop/payments"
	"github.com/nijn/nijn/examples/shop/stock"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/listener"
)

type service struct {
	listener listener.Definition
	schema   string
	options  fx.Option
}

var services = map[string]service{
	"orders":   {listener.Of[orders.Service](), orders.Schema, fx.Invoke(orders.Routes)},
	"payments": {listener.Of[payments.Service](), payments.Schema, fx.Options()},
	"stock":    {listener.Of[stock.Service](), stock.Schema, fx.Options()},
}

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "where to serve HTTP")
	name := flag.String("service", "all", "orders, payments, stock or all")
	flag.Parse()
	if err := run(context.Background(), *addr, *name); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, addr, name string) error {
	chosen := slices.Collect(maps.Values(services))
	if s, ok := services[name]; ok {
		chosen = []service{s}
	} else if name != "all" {
		return fmt.Errorf("there is no service %q; give orders, payments, stock or all", name)
	}

	url := os.Getenv("DATABASE_URL")
	if url == "" {
		return errors.New("DATABASE_URL is not set; set it, or get a throwaway PostgreSQL with: go run ./internal/dev/postgres go run ./examples/shop")
	}
	db, err := pgxpool.New(ctx, url)
	if err != nil {
		// The driver's text can quote the password of a malformed URL.
		return errors.New("DATABASE_URL is not valid; write postgres://user:password@host/database")
	}
	defer db.Close()

	builder, mux := demo.Builder(), http.NewServeMux()
	if err := install(ctx, builder, db, mux, chosen...); err != nil {
		return err
	}
	return demo.Serve(builder, addr, func(*host.MicroserviceHost) http.Handler { return mux })
}

// install creates the services' tables, and adds them and the outbox to a host.
func install(ctx context.Context, b *hostbuilder.Builder, db *pgxpool.Pool, mux *http.ServeMux, chosen ...service) error {
	if err := outbox.Migrate(ctx, db); err != nil {
		return err
	}
	b.RegisterDependencies(fx.Supply(db, mux), outbox.Module())
	for _, s := range chosen {
		if _, err := db.Exec(ctx, s.schema); err != nil {
			return fmt.Errorf("create tables: %w", err)
		}
		b.AddListeners(s.listener).RegisterDependencies(s.options)
	}
	return nil
}
