// Todo is a web API whose POST and DELETE go through the bus.
//
//	go run ./examples/todo
//	curl -i -d '{"name":"walk the dog"}' localhost:8080/api/todoitems
//	curl localhost:8080/api/todoitems
//
// POST gives 201 and the new item. If the worker is too slow, as with
// -delay 12s, it gives 202 and the request, and the item appears later.
//
// Set NIJN_URL to run on RabbitMQ. Items live in one process's memory, so give
// each copy on a broker a NIJN_PREFIX of its own.
package main

import (
	"flag"
	"log"
	"net/http"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/examples/internal/demo"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/publisher"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "where to serve HTTP")
	wait := flag.Duration("wait", 10*time.Second, "how long a request waits for the worker")
	delay := flag.Duration("delay", 0, "how long the worker takes to create an item")
	flag.Parse()
	if *wait <= 0 {
		log.Fatal("-wait must be above zero, such as 10s")
	}

	store := NewStore()
	builder := demo.Builder().RegisterDependencies(fx.Supply(store, *delay))
	err := demo.Serve(builder, *addr, func(h *host.MicroserviceHost) http.Handler {
		return api{store, h.Publisher().With(publisher.Timeout(*wait))}.routes()
	})
	if err != nil {
		log.Fatal(err)
	}
}
