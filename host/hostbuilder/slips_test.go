package hostbuilder

import (
	"fmt"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type (
	RoutedTask struct {
		publisher.DomainTask `queue:"reports" name:"Shop.MakeReport"`
	}
	CacheFlushed struct {
		publisher.DomainEvent `exchange:"cache" topic:"flushed"`
	}
	InvoiceSent struct {
		publisher.DomainEvent `topic:"invoice.sent"`
	}
)

type invoicing struct {
	_ listener.Sends[RoutedTask]
	_ listener.Sends[CacheFlushed]
	_ listener.Queue `queue:"billing"`
	_ listener.Topic[InvoiceSent]
}

func (*invoicing) OnSent(InvoiceSent) {}

func invoicingWith(t *testing.T, file string) *Builder {
	return New().WithBus(memoryBus(t)).AddListeners(listener.Of[invoicing]()).WithConfigFile(configFile(t, file))
}

func TestMisspeltNameIsAMistake(t *testing.T) {
	for file, want := range map[string]string{
		"queues: {Billing: }":                                      `"billing"`,
		"queues: {Billing: {kind: classic}}":                       `"billing"`,
		"queues: {biling: {bindings: [order.placed]}}":             `"billing"`,
		"queues: {Billing: {prefetch: 5}}":                         `"billing"`,
		"queues: {reprots: {kind: classic}}":                       `"reports"`,
		"routes: {RoutedTaks: {queue: other}}":                     `"RoutedTask"`,
		"routes: {hostbuilder.routedtaks: {queue: other}}":         `"hostbuilder.RoutedTask"`,
		"routes: {Shop_MakeReport: {queue: other}}":                `"Shop.MakeReport"`,
		"routes: {InvoiceSend: {topic: other}}":                    `"InvoiceSent"`,
		"routes: {RoutedTask: {queue: Billing}}":                   `"billing"`,
		"{queues: {jobs: }, routes: {RoutedTask: {queue: jbos}}}":  `"jobs"`,
		"{exchanges: {audit: }, routes: {Any: {exchange: Audit}}}": `"audit"`,
		"exchanges: {Cache: fanout}":                               `"cache"`,
		"exchanges: {Nijn: topic}":                                 `"nijn"`,
		"handlers: {invoicing.OnSnet: {step: 1}}":                  `"invoicing.OnSent"`,
	} {
		t.Run(file, func(t *testing.T) {
			_, err := invoicingWith(t, file).CreateHost()
			wantText(t, fmt.Sprint(err), "1 mistake", "nijn.yaml:1", "the nearest is "+want)
		})
	}

	_, err := invoicingWith(t, "").DeclareQueue("Billing", Queue{}).Route(bus.Route{Message: "RoutedTaks"}).CreateHost()
	wantText(t, fmt.Sprint(err), "2 mistakes", `the nearest is "billing"`, `the nearest is "RoutedTask"`)
}

func TestSharedFileMayNameWhatOtherServicesUse(t *testing.T) {
	for _, file := range []string{
		"queues: {shipping: {kind: classic}, billing2: , billing-eu: , reports: }",
		"routes: {ShipOrder: {queue: shipping}, RoutedTaskV2: {queue: reports-b}, routedtask: {queue: billing}}",
		"exchanges: {audit: fanout, cache: fanout, nijn2: }",
		// With both names in it, the file knows that they differ.
		"queues: {billing: , billings: }",
		"routes: {RoutedTasks: {queue: other}, Shop.MakeReport: }",
		"exchanges: {cache: , caches: }",
		"{queues: {billings: }, routes: {RoutedTask: {queue: billings}}}",
	} {
		if _, err := invoicingWith(t, file).Describe(); err != nil {
			t.Errorf("%s gives %v", file, err)
		}
	}

	// A sender cannot see the tags that give these names their meaning.
	file := configFile(t, "{exchanges: {Nijn: }, queues: {order: }, routes: {Any: {queue: orders}}}")
	if _, err := New().WithBus(memoryBus(t)).WithConfigFile(file).Connect(t.Context()); err != nil {
		t.Errorf("Connect gives %v", err)
	}
}
