package demo

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/nijn/nijn/publisher"
)

const maxBody = 64 << 10

// ReadJSON decodes the request's body. If it cannot, it answers 400 or 413 and returns false.
func ReadJSON[T any](w http.ResponseWriter, r *http.Request, into *T) bool {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		WriteError(w, http.StatusRequestEntityTooLarge, "the body is over 64 KiB; send less")
		return false
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		WriteError(w, http.StatusBadRequest, "the body is not the JSON object that this path takes: "+err.Error())
	}
	return err == nil
}

// WriteJSON answers with a status and a value.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if err := json.NewEncoder(w).Encode(value); err != nil {
		slog.Warn("could not write the answer", "error", err)
	}
}

// WriteError answers with {"error": text}.
func WriteError(w http.ResponseWriter, status int, text string) {
	WriteJSON(w, status, map[string]string{"error": text})
}

// WriteBusError answers for a failed Send or Publish. The details go to the
// log alone, since they name queues and brokers.
func WriteBusError(w http.ResponseWriter, err error) {
	slog.Error("the request failed", "error", err)
	switch {
	case errors.Is(err, publisher.ErrUnavailable), errors.Is(err, publisher.ErrNoRoute):
		WriteError(w, http.StatusServiceUnavailable, "nothing was sent; try again later")
	case errors.Is(err, publisher.ErrTimeout):
		WriteError(w, http.StatusGatewayTimeout, "no answer came in time")
	default:
		WriteError(w, http.StatusBadGateway, "the request failed; see the service's log")
	}
}
