package orders

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/examples/internal/demo"
	"github.com/nijn/nijn/examples/shop/contracts"
	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/publisher"
)

type api struct {
	db        *pgxpool.Pool
	outbox    *outbox.Outbox
	publisher *publisher.Publisher
}

// Routes adds the service's web API to mux. Give it to fx.Invoke.
func Routes(mux *http.ServeMux, db *pgxpool.Pool, o *outbox.Outbox, p *publisher.Publisher) {
	a := api{db, o, p}
	mux.HandleFunc("POST /orders", a.post)
	mux.HandleFunc("GET /orders/{id}", a.get)
}

// place prices an order and stores it. Its row and its event commit together.
func (a api) place(ctx context.Context, customer, item string, quantity int64) (contracts.Order, error) {
	// The command comes first, so that no transaction is open while it waits.
	price, err := publisher.Send(ctx, a.publisher, contracts.GetPrice{Item: item})
	if err != nil {
		return contracts.Order{}, err
	}
	o := contracts.Order{Customer: customer, Item: item, Quantity: quantity, Cents: price * quantity}
	err = pgx.BeginFunc(ctx, a.db, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `INSERT INTO orders (customer, item, quantity, cents) VALUES ($1, $2, $3, $4) RETURNING id`,
			o.Customer, o.Item, o.Quantity, o.Cents).Scan(&o.ID)
		if err != nil {
			return fmt.Errorf("store the order: %w", err)
		}
		return a.outbox.In(tx).Publish(ctx, contracts.OrderPlaced{Order: o})
	})
	return o, err
}

func (a api) post(w http.ResponseWriter, r *http.Request) {
	var in contracts.Order
	if !demo.ReadJSON(w, r, &in) {
		return
	}
	if in.Customer == "" || in.Item == "" || in.Quantity < 1 || in.Quantity > 1000 {
		demo.WriteError(w, http.StatusBadRequest, "give a customer, an item and a quantity from 1 to 1000")
		return
	}
	if strings.ContainsRune(in.Customer+in.Item, 0) {
		demo.WriteError(w, http.StatusBadRequest, "remove the NUL character, which PostgreSQL cannot store")
		return
	}
	order, err := a.place(r.Context(), in.Customer, in.Item, in.Quantity)
	// Stock returned this error, perhaps in another process. It kept its type.
	if unknown, ok := errors.AsType[*contracts.UnknownItem](err); ok {
		demo.WriteError(w, http.StatusUnprocessableEntity, unknown.Error())
		return
	}
	if err != nil {
		demo.WriteBusError(w, err)
		return
	}
	demo.WriteJSON(w, http.StatusAccepted, order)
}

func (a api) get(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		demo.WriteError(w, http.StatusBadRequest, "an order's id is a whole number")
		return
	}
	var status string
	err = a.db.QueryRow(r.Context(), `SELECT status FROM orders WHERE id = $1`, id).Scan(&status)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		demo.WriteError(w, http.StatusNotFound, "there is no such order")
	case err != nil:
		demo.WriteBusError(w, err)
	default:
		demo.WriteJSON(w, http.StatusOK, map[string]string{"status": status})
	}
}
