package live

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type OrderPlaced struct {
	publisher.DomainEvent `topic:"order.placed"`
	ID                    int
}

type Tax struct {
	publisher.DomainCommand[int] `queue:"tax"`
	Zip                          string
}

type UnknownZip struct{ Zip string }

func (e *UnknownZip) Error() string { return "unknown zip" }
func init()                         { exceptions.Register[*UnknownZip]("tax.UnknownZip") }

type Billing struct {
	_ listener.Queue `queue:"billing" retry:"none"`
	_ listener.Topic[OrderPlaced]
	_ listener.Command[Tax]

	ledgerUp atomic.Bool
	booked   chan int
}

func (b *Billing) Book(e OrderPlaced) error {
	if e.ID == 0 {
		return errors.New("the order has no id")
	}
	if !b.ledgerUp.Load() {
		return fmt.Errorf("order %d: ledger: connection refused", e.ID)
	}
	b.booked <- e.ID
	return nil
}

func (b *Billing) Rate(c Tax) (int, error) {
	if c.Zip != "1012" {
		return 0, &UnknownZip{c.Zip}
	}
	return 21, nil
}

func startBilling(t *testing.T) *Billing {
	b := &Billing{booked: make(chan int, 8)}
	h, err := hostbuilder.New().WithLogger(hosttest.NewLog(t).Logger).WithAuditLog().
		AddListeners(listener.OfFunc(func() *Billing { return b })).Start()
	hosttest.Must(t, err)
	t.Cleanup(func() { _ = h.Close() })
	return b
}

func TestTheOperationsPage(t *testing.T) {
	b := connect(t, "Shop")
	billing := startBilling(t)
	for _, body := range []string{`{"ID": 1}`, `{"ID": 2}`, `{"ID": 0}`} {
		nijn(t, "publish", "order.placed", "OrderPlaced", body).Expect(t, 0)
	}
	hosttest.Eventually(t, "all are parked", func() bool { return waiting(t, b, "billing.error") == 3 })
	billing.ledgerUp.Store(true)

	page, err := os.ReadFile("../../../../docs/operations.md")
	hosttest.Must(t, err)
	for _, step := range regexp.MustCompile("(?m)^\\$ nijn (.*)\n((?:[^$`].*\n)*)").FindAllStringSubmatch(string(page), -1) {
		words := csv.NewReader(strings.NewReader(step[1]))
		words.Comma = ' '
		args, err := words.Read()
		hosttest.Must(t, err)
		code := 0
		if strings.Contains(step[2], "FAIL") {
			code = 1
		}
		nijn(t, args...).Expect(t, code, strings.FieldsFunc(step[2], func(r rune) bool { return r == '…' || r == '\n' })...)
	}
	hosttest.Equal(t, "booked", []int{hosttest.Receive(t, billing.booked), hosttest.Receive(t, billing.booked)}, []int{1, 2})
	hosttest.Equal(t, "another topic's history", nijn(t, "replay", "--from=1h", "--topic=user.#").Expect(t, 0).Out, "")
	hosttest.Equal(t, "history from now", nijn(t, "replay", "--from=0s").Expect(t, 0).Out, "")
}

func TestSendPrintsTheReplyOrTheError(t *testing.T) {
	connect(t, "Shop")
	startBilling(t)
	nijn(t, "send", "tax", "Tax", `{"Zip":"1012"}`).Expect(t, 0, "21")
	nijn(t, "send", "tax", "Tax", `{"Zip":"0"}`).Expect(t, 1, `tax.UnknownZip: unknown zip {"Zip":"0"}`)
	nijn(t, "send", "taxes", "Tax").Expect(t, 1, `no queue "taxes"`)
}

func TestTapEscapesWhatItPrints(t *testing.T) {
	connect(t, "Shop")
	nijn(t, "publish", "a.b", "Name").Expect(t, 1, "no queue is bound")
	ctx, cancel := context.WithTimeout(t.Context(), giveBackTimeout)
	defer cancel()
	notes, stderr := io.Pipe()
	var out strings.Builder
	code := make(chan int, 1)
	go func() {
		code <- cli.Run(ctx, []string{"tap", "a.*", "--count=1", "--json"}, nil, &out, stderr, Commands)
	}()
	bufio.NewScanner(notes).Scan() // it is watching
	_ = notes.Close()
	nijn(t, "publish", "a.b", "Name", "\"\u202e\u009b\"").Expect(t, 0)
	hosttest.Equal(t, "exit code", hosttest.Receive(t, code), 0)
	if want := `"body":"\u202e\u009b"`; !strings.Contains(out.String(), want) {
		t.Errorf("tap printed %q, want it to contain %q", out.String(), want)
	}
	nijn(t, "publish", "a.b", "Name").Expect(t, 1, "no queue is bound")
}
