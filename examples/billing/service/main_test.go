package main

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/nijn/nijn/examples/billing/contracts"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

func TestWithNoBroker(t *testing.T) {
	b := testbus.New()
	h, err := hostbuilder.UseConventions().WithBus(b).Start()
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()

	if err := h.Publisher().Publish(t.Context(), contracts.OrderPlaced{ID: 7}); err != nil {
		t.Fatal(err)
	}
	if err := b.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := testbus.Published[contracts.InvoiceSent](b); len(got) != 1 || got[0].OrderID != 7 {
		t.Errorf("invoices = %+v, want one, for order 7", got)
	}

	_, err = publisher.Send(t.Context(), h.Publisher(), contracts.CalculateTax{Zip: "0"})
	if unknown := (*contracts.UnknownZip)(nil); !errors.As(err, &unknown) || unknown.Zip != "0" {
		t.Errorf("Send error = %v, want an *UnknownZip for 0", err)
	}
}

func TestTwoProcesses(t *testing.T) {
	env := []string{"NIJN_URL=" + rabbittest.URL(t)}
	service := proctest.Start(t, proctest.Build(t, "."), env)
	service.Expect("listening queue=tax")

	shop := proctest.Start(t, proctest.Build(t, "../shop"), env, "06410", "0")
	shop.Expect(`tax in "06410": 635 cents\nno rate for "0"`)
	service.Expect("billing order=7")

	service.Signal(syscall.SIGTERM)
	if shop.Wait() != 0 || service.Wait() != 0 {
		t.Errorf("want both to exit with 0. Shop:\n%s\nService:\n%s", shop.Output(), service.Output())
	}
}
