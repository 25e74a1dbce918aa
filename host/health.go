package host

import (
	"errors"
	"fmt"
	"net/http"
	"path"
)

var (
	errClosed     = errors.New("nijn: the host is closed")
	errNotStarted = errors.New("nijn: the host is not listening yet")
)

// Health is nil only while the host can publish and every listener consumes.
// Otherwise it names each fault. It answers at once.
func (h *MicroserviceHost) Health() error {
	switch {
	case h.open.Err() != nil:
		return errClosed
	case !h.intake.Started():
		return errNotStarted
	}
	var faults []error
	if err := h.shared.Bus.Health(); err != nil {
		faults = append(faults, fmt.Errorf("cannot publish: %w", err))
	}
	faults = append(faults, h.intake.Health()...)
	for _, p := range h.plugins {
		if p.Health != nil {
			faults = append(faults, p.Health())
		}
	}
	return errors.Join(faults...)
}

// HealthHandler answers probes with 200 "ok", or with 503 and the faults.
//
// A path that ends in /live, /livez or /liveness asks for liveness, which holds
// until the host has stopped: restarting a service does not mend its broker.
// Any other path asks for readiness, which is [MicroserviceHost.Health].
func (h *MicroserviceHost) HealthHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch path.Base(r.URL.Path) {
		case "live", "livez", "liveness":
			if h.shared.Handling.Err() != nil {
				err = errClosed
			}
		default:
			err = h.Health()
		}
		w.Header().Set("Cache-Control", "no-store")
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}
