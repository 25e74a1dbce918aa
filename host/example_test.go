package host_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/testbus"
)

func ExampleMicroserviceHost_HealthHandler() {
	h, err := hostbuilder.New().WithBus(testbus.New()).CreateHost()
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	mux := http.NewServeMux()
	mux.Handle("/health/", h.HealthHandler())
	get := func(path string) {
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Print(path, " ", w.Code, " ", w.Body)
	}

	get("/health/live")
	get("/health/ready")
	if err := h.StartListening(context.Background()); err != nil {
		log.Fatal(err)
	}
	get("/health/ready")
	// Output:
	// /health/live 200 ok
	// /health/ready 503 nijn: the host is not listening yet
	// /health/ready 200 ok
}
