package main

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/nijn/nijn/examples/internal/demo"
	"github.com/nijn/nijn/publisher"
)

type api struct {
	store *Store
	bus   *publisher.Publisher
}

func (a api) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/todoitems", a.list)
	mux.HandleFunc("POST /api/todoitems", a.create)
	mux.HandleFunc("GET /api/todoitems/{id}", withID(a.get))
	mux.HandleFunc("PUT /api/todoitems/{id}", withID(a.replace))
	mux.HandleFunc("DELETE /api/todoitems/{id}", withID(a.delete))
	return mux
}

func (a api) list(w http.ResponseWriter, _ *http.Request) {
	demo.WriteJSON(w, http.StatusOK, a.store.List())
}

func (a api) create(w http.ResponseWriter, r *http.Request) {
	var command CreateItem
	if !demo.ReadJSON(w, r, &command) {
		return
	}
	item, err := publisher.Send(r.Context(), a.bus, command)
	// A timeout alone promises nothing. ErrPending says that the broker has the command.
	if errors.Is(err, publisher.ErrPending) {
		demo.WriteJSON(w, http.StatusAccepted, command)
	} else if succeeded(w, err) {
		w.Header().Set("Location", fmt.Sprint("/api/todoitems/", item.ID))
		demo.WriteJSON(w, http.StatusCreated, item)
	}
}

func (a api) get(w http.ResponseWriter, _ *http.Request, id int64) {
	if item, err := a.store.Get(id); succeeded(w, err) {
		demo.WriteJSON(w, http.StatusOK, item)
	}
}

func (a api) replace(w http.ResponseWriter, r *http.Request, id int64) {
	item := Item{ID: id}
	if !demo.ReadJSON(w, r, &item) {
		return
	}
	if item.ID != id {
		demo.WriteError(w, http.StatusBadRequest, "the body's id is not the path's; make them equal, or leave it out")
	} else if _, err := a.store.Replace(item); succeeded(w, err) {
		w.WriteHeader(http.StatusNoContent)
	}
}

func (a api) delete(w http.ResponseWriter, r *http.Request, id int64) {
	_, err := publisher.Send(r.Context(), a.bus, DeleteItem{ID: id})
	if errors.Is(err, publisher.ErrPending) {
		w.WriteHeader(http.StatusAccepted)
	} else if succeeded(w, err) {
		w.WriteHeader(http.StatusNoContent)
	}
}

func withID(next func(http.ResponseWriter, *http.Request, int64)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
		if err != nil {
			demo.WriteError(w, http.StatusBadRequest, "the id must be a whole number")
			return
		}
		next(w, r, id)
	}
}

// succeeded answers for an error, if there is one.
func succeeded(w http.ResponseWriter, err error) bool {
	if errors.Is(err, ErrNotFound) {
		demo.WriteError(w, http.StatusNotFound, err.Error())
	} else if err != nil {
		demo.WriteBusError(w, err)
	}
	return err == nil
}
