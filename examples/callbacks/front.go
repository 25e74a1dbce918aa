package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/examples/internal/demo"
	"github.com/nijn/nijn/publisher"
)

const collectWait = 5 * time.Second

type front struct {
	publisher *publisher.Publisher
	replies   *redisreply.Replies
}

func (f front) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/counts", f.send)
	mux.HandleFunc("GET /api/counts/{id}", f.collect)
	mux.HandleFunc("POST /api/callbacks", f.callBack)
	return mux
}

// send answers with the count, or with an id to collect it by.
func (f front) send(w http.ResponseWriter, r *http.Request) {
	var command CountWords
	if !demo.ReadJSON(w, r, &command) {
		return
	}
	count, err := publisher.Send(r.Context(), f.publisher, command)
	if errors.Is(err, bus.ErrPending) {
		demo.WriteJSON(w, http.StatusAccepted, map[string]string{"id": publisher.CallID(err)})
		return
	}
	answer(w, count, err)
}

func (f front) collect(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	if uuid.Validate(id) != nil {
		demo.WriteError(w, http.StatusBadRequest, "that is no id from POST /api/counts")
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), collectWait)
	defer cancel()
	count, err := redisreply.Collect[Count](ctx, f.replies, f.publisher, id)
	answer(w, count, err)
}

// callBack answers at once, and logs the count when it comes.
func (f front) callBack(w http.ResponseWriter, r *http.Request) {
	var command CountWords
	if !demo.ReadJSON(w, r, &command) {
		return
	}
	err := publisher.SendFunc(r.Context(), f.publisher, command, func(count Count, err error) {
		if err != nil {
			slog.Warn("called back", "error", err, "id", publisher.CallID(err))
			return
		}
		slog.Info("called back", "words", count.Words)
	})
	if err != nil {
		demo.WriteBusError(w, err)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

func answer(w http.ResponseWriter, count Count, err error) {
	switch {
	case err == nil:
		demo.WriteJSON(w, http.StatusOK, count)
	case errors.Is(err, errNoText):
		demo.WriteError(w, http.StatusBadRequest, errNoText.Error())
	case errors.Is(err, redisreply.ErrNoReply):
		demo.WriteError(w, http.StatusNotFound, "no count has this id: it is not done yet, or has expired")
	case errors.Is(err, redisreply.ErrNoRedis):
		demo.WriteError(w, http.StatusNotImplemented, "late counts are kept in Redis; set NIJN_REDIS_URL")
	default:
		demo.WriteBusError(w, err)
	}
}
