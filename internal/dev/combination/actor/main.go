// Command actor is one instance of the service that the combination test
// disturbs. Its argument is a [service.Config] in JSON, and NIJN_URL names its broker.
//
// This folder uses only nijn's public API and nothing else from the
// repository, so that a copy of it builds against the released commit,
// with the build tag "released".
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) != 2 || os.Getenv("NIJN_URL") == "" {
		return errors.New("usage: NIJN_URL=amqp://… actor CONFIG")
	}
	var config service.Config
	if err := json.Unmarshal([]byte(os.Args[1]), &config); err != nil {
		return err
	}
	// Listening from the outset makes a signal during the start a clean stop too.
	stopping, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()

	probes, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer probes.Close()
	fmt.Printf("probes at http://%s/\n", probes.Addr())
	http.HandleFunc("/heap", reportHeap)
	go func() { _ = http.Serve(probes, nil) }() // ends when probes closes

	s, err := service.Start(hostbuilder.New(), config)
	if err != nil {
		return err
	}
	http.HandleFunc("POST /notes", writeNotes(s))
	http.HandleFunc("/paused/{state}", func(w http.ResponseWriter, r *http.Request) {
		if err := s.SetPaused(r.PathValue("state") == "true"); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	http.Handle("/ready", s.Host.HealthHandler())
	<-stopping.Done()
	return s.Close()
}

// writeNotes takes a list of [service.Note] in JSON, and answers once they are committed.
func writeNotes(s *service.Service) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var notes []service.Note
		err := json.NewDecoder(r.Body).Decode(&notes)
		if err == nil {
			err = s.WriteNotes(r.Context(), notes)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// reportHeap answers with the MiB that are in use.
func reportHeap(w http.ResponseWriter, _ *http.Request) {
	runtime.GC()
	runtime.GC() // a sync.Pool survives one collection
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Fprint(w, memory.HeapAlloc>>20)
}
