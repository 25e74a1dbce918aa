// Callbacks is a web front and a worker whose replies go over Redis.
//
//	go run ./examples/callbacks
//	curl -d '{"text": "one two three"}' localhost:8080/api/counts
//
// It needs no broker and no Redis. With NIJN_REDIS_URL, replies go over Redis
// and late ones can be collected. With NIJN_URL, it runs on RabbitMQ, and
// -role splits it into two processes.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/examples/internal/demo"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "where to listen")
	role := flag.String("role", "both", "web, worker or both")
	flag.Parse()
	var b *hostbuilder.Builder
	switch *role {
	case "worker", "both":
		b = demo.Builder()
	case "web":
		fmt.Println("Running on RabbitMQ, since the worker is another process.")
		b = hostbuilder.New()
	default:
		log.Fatalf("-role is %q; write web, worker or both", *role)
	}

	var replies *redisreply.Replies
	b = b.RegisterDependencies(redisreply.Module(), fx.Populate(&replies))
	// On testbus the host reads no variable, so this one is handed to it.
	if url := os.Getenv("NIJN_REDIS_URL"); url != "" {
		b = b.WithRedisURL(url)
	}
	err := demo.Serve(b, *addr, func(h *host.MicroserviceHost) http.Handler {
		if *role == "worker" {
			return http.NotFoundHandler()
		}
		return front{h.Publisher(), replies}.routes()
	})
	if err != nil {
		log.Fatal(err)
	}
}
