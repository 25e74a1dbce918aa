// Tax is a web API in front of two commands that share one queue.
//
//	go run ./examples/tax
//	curl -d '{"vin":"1HGCM82633A004352","zipCode":"06410"}' localhost:8080/api/example/calculations/auto/tax
//	curl -d '{"address":"1 Main St","city":"Cheshire","state":"CT","zip":"06410"}' localhost:8080/api/example/calculations/property/tax
//
// The second request gives 504 after 5 s, and its handler is cancelled. With
// -timeout 10s it gives the tax. Set NIJN_URL to run on RabbitMQ.
package main

import (
	"flag"
	"log"
	"net/http"
	"slices"
	"strings"

	"github.com/nijn/nijn/examples/internal/demo"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/publisher"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "where to serve HTTP")
	timeout := flag.Duration("timeout", 0, "how long to wait for a tax (default: the bus's command timeout)")
	flag.Parse()

	err := demo.Serve(demo.Builder(), *addr, func(h *host.MicroserviceHost) http.Handler {
		p := h.Publisher()
		if *timeout > 0 {
			p = p.With(publisher.Timeout(*timeout))
		}
		mux := http.NewServeMux()
		mux.Handle("POST /api/example/calculations/auto/tax", calculate[AutoTax](p))
		mux.Handle("POST /api/example/calculations/property/tax", calculate[PropertyTax](p))
		return mux
	})
	if err != nil {
		log.Fatal(err)
	}
}

// request is a command that can be the body of an HTTP request.
type request interface {
	publisher.Command[Tax]
	required() map[string]string
}

func (c AutoTax) required() map[string]string {
	return map[string]string{"vin": c.VIN, "zipCode": c.ZipCode}
}

func (c PropertyTax) required() map[string]string {
	return map[string]string{"address": c.Address, "city": c.City, "state": c.State, "zip": c.Zip}
}

func calculate[C request](p *publisher.Publisher) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var command C
		if !demo.ReadJSON(w, r, &command) {
			return
		}
		if names := missing(command.required()); len(names) > 0 {
			demo.WriteError(w, http.StatusBadRequest, "give a value for "+strings.Join(names, ", "))
			return
		}
		tax, err := publisher.Send(r.Context(), p, command)
		if err != nil {
			demo.WriteBusError(w, err)
			return
		}
		demo.WriteJSON(w, http.StatusOK, tax)
	}
}

func missing(fields map[string]string) []string {
	var names []string
	for name, value := range fields {
		if strings.TrimSpace(value) == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
