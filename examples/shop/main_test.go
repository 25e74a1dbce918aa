package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/fx"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/internal/dev/demotest"
	"github.com/nijn/nijn/internal/dev/pgtest"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/testbus"
)

// Each service has its own host and database, as in production.
func TestOrdersCountOnceThoughEventsComeTwice(t *testing.T) {
	server, b, mux := pgtest.New(t), testbus.New(), http.NewServeMux()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dbs := map[string]*pgxpool.Pool{}
	var outboxes []*outbox.Outbox
	for name, s := range services {
		db, err := pgxpool.New(ctx, server.NewDatabase(t))
		must(t, err)
		t.Cleanup(db.Close)
		var o *outbox.Outbox
		builder := hostbuilder.New().WithBus(b).RegisterDependencies(fx.Populate(&o))
		must(t, install(ctx, builder, db, mux, s))
		h, err := builder.Start()
		must(t, err)
		t.Cleanup(func() { must(t, h.Close()) })
		dbs[name], outboxes = db, append(outboxes, o)
	}
	want := func(method, path, body string, status int, text string) {
		t.Helper()
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)))
		if w.Code != status || !strings.Contains(w.Body.String(), text) {
			t.Errorf("%s %s %s = %d %s, want %d with %s", method, path, body, w.Code, w.Body, status, text)
		}
	}

	want("POST", "/orders", `{"customer":"demo","item":"cabbage","quantity":1}`, 422, "does not sell")
	want("POST", "/orders", `{"customer":"demo","item":"carrot","quantity":-1}`, 400, "from 1 to 1000")
	want("POST", "/orders", `{"customer":"de\u0000mo","item":"carrot","quantity":1}`, 400, "NUL")
	want("GET", "/orders/1", "", 404, "no such order")

	for i, order := range []struct {
		item     string
		quantity int
		status   string
	}{{"carrot", 10, "paid"}, {"hutch", 2, "declined"}, {"hutch", 3, "out of stock"}, {"hutch", 1, "paid"}} {
		if order.status != "out of stock" {
			b.DuplicateNext("payments")
		}
		b.DuplicateNext("stock")
		want("POST", "/orders", fmt.Sprintf(`{"customer":"demo","item":%q,"quantity":%d}`, order.item, order.quantity), 202, order.item)
		// An order passes through three outboxes at most, and Wait sees only the bus.
		for range 3 {
			for _, o := range outboxes {
				must(t, o.Flush(ctx))
			}
			must(t, b.Wait(ctx))
		}
		want("GET", fmt.Sprint("/orders/", i+1), "", 200, order.status)
	}

	var carrots, hutches, cents int
	must(t, dbs["stock"].QueryRow(ctx, `SELECT available FROM items WHERE name = 'carrot'`).Scan(&carrots))
	must(t, dbs["stock"].QueryRow(ctx, `SELECT available FROM items WHERE name = 'hutch'`).Scan(&hutches))
	must(t, dbs["payments"].QueryRow(ctx, `SELECT cents FROM accounts`).Scan(&cents))
	if carrots != 90 || hutches != 1 || cents != 1500 {
		t.Errorf("%d carrots, %d hutches and %d cents are left, want 90, 1 and 1500", carrots, hutches, cents)
	}
}

func TestRunsWithNothingSetUp(t *testing.T) {
	t.Setenv("DATABASE_URL", "")
	s := demotest.StartUnder(t, proctest.Build(t, "../../internal/dev/postgres"), proctest.Build(t, "."))
	s.Expect("throwaway PostgreSQL")
	s.Want("POST", "/orders", `{"customer":"demo","item":"hutch","quantity":1}`, http.StatusAccepted, `"cents":8000`)
	s.Stop()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
