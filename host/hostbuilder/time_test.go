package hostbuilder

import (
	"fmt"
	"testing"
	"time"

	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type reconcile struct {
	publisher.DomainTask `queue:"books"`
}

type books struct {
	_ listener.Task[reconcile] `cron:"0 2 * * *" rate:"10/s" breaker:"5,60s" timeout:"30s"`
}

func (*books) Reconcile(reconcile) {}

func TestFlowAndCronFromTagsThenFileThenCode(t *testing.T) {
	const file = `
queues:
  books: {rate: 2/M, breaker: [3, 10S], timeout: 1m}
handlers:
  books.reconcile: {cron: "*/5 * * * *", zone: Asia/Tokyo}`
	for _, tc := range []struct {
		name, file string
		code       Queue
		want       string
	}{
		{"tags", "", Queue{}, "10/s|5,1m|30s|0 2 * * *|UTC"},
		{"file", file, Queue{}, "2/m|3,10s|1m|*/5 * * * *|Asia/Tokyo"},
		{"code", file, Queue{Rate: "1/h", Breaker: "1,1s", Timeout: time.Hour}, "1/h|1,1s|1h|*/5 * * * *|Asia/Tokyo"},
		{"off in code", file, Queue{Rate: "none", Breaker: "none", Timeout: NoTimeout}, "|||*/5 * * * *|Asia/Tokyo"},
		{"off in the file", "queues: {books: {rate: None, breaker: [], timeout: none}}\nhandlers: {books.Reconcile: {cron: none}}", Queue{}, "||"},
		{"the handler's own", "handlers: {books.Reconcile: {timeout: 2s}}", Queue{Timeout: time.Hour}, "10/s|5,1m|2s|0 2 * * *|UTC"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d, err := New().AddListeners(listener.Of[books]()).WithConfigFile(configFile(t, tc.file)).DeclareQueue("books", tc.code).Describe()
			if err != nil {
				t.Fatal(err)
			}
			q := d.Consumes[0]
			got := q.Rate + "|" + q.Breaker + "|" + q.Handlers[0].Timeout
			for _, m := range d.Sends {
				got += "|" + m.Cron + "|" + m.Zone
			}
			if got != tc.want {
				t.Errorf("rate, breaker, timeout, cron and zone = %s, want %s", got, tc.want)
			}
		})
	}
}

func TestMistakesInFlowAndCronNameTheirPlace(t *testing.T) {
	describe := func(file string, q Queue) string {
		_, err := New().AddListeners(listener.Of[books]()).WithConfigFile(configFile(t, file)).DeclareQueue("books", q).Describe()
		return fmt.Sprint(err)
	}
	wantText(t, describe("queues: {books: {rate: 10}}\nhandlers: {books.Reconcile: {zone: CEST}}", Queue{Timeout: -1}),
		"3 mistakes", `nijn.yaml:1, queue "books": rate is "10"`, `nijn.yaml:2, handler "books.Reconcile": zone is "CEST"`, `DeclareQueue("books"): timeout has "-1ns"`)
	for _, unquoted := range []string{"*/5 * * * *", "* * * * *", "@daily"} {
		wantText(t, describe("handlers:\n  books.Reconcile:\n    cron: "+unquoted, Queue{}), "1 mistake", "nijn.yaml:3", "in quotes")
	}
}
