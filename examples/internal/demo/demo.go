// Package demo holds what the web examples share: the choice of bus, an HTTP
// server that stops before its host, and JSON in and out.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/testbus"
)

// patience bounds reading a request, and the wait for open requests at the end.
const patience = 15 * time.Second

// Builder returns a builder with every registered listener, on testbus unless
// the environment points at a broker. It prints which.
func Builder() *hostbuilder.Builder {
	b := hostbuilder.UseConventions()
	for _, name := range []string{"NIJN_URL", "NIJN_URL_FILE", "NIJN_HOSTNAME", "NIJN_PORT", "NIJN_CONFIG"} {
		if os.Getenv(name) != "" {
			fmt.Printf("Running on RabbitMQ, since %s is set.\n", name)
			return b
		}
	}
	fmt.Println("Running on testbus, in memory, where no NIJN_* setting counts. Set NIJN_URL to use RabbitMQ.")
	return b.WithBus(testbus.New())
}

// Serve starts the host, and serves its routes and /health/ until SIGINT or SIGTERM.
func Serve(b *hostbuilder.Builder, addr string, routes func(*host.MicroserviceHost) http.Handler) (err error) {
	// The port comes first, so a copy that cannot have it takes no messages.
	port, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with -addr", err)
	}
	defer port.Close()
	h, err := b.Start()
	if err != nil {
		return err
	}
	// The host stops last, because open requests still wait for its replies.
	defer func() { err = errors.Join(err, h.Close()) }()

	mux := http.NewServeMux()
	mux.Handle("/health/", h.HealthHandler())
	mux.Handle("/", http.NewCrossOriginProtection().Handler(routes(h)))
	server := &http.Server{Handler: mux, ReadTimeout: patience}

	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(port) }()
	fmt.Printf("listening on http://%s\n", port.Addr())
	select {
	case err := <-failed:
		return err
	case <-signalled.Done():
		stop() // a second signal ends the process at once
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return server.Shutdown(ctx)
}
