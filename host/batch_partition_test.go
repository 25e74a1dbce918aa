package host_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type bulk struct {
	_   listener.Queue        `queue:"bulk" retry:"none"`
	_   listener.Topic[noted] `batch:"4" wait:"1s"`
	Spy *spy                  `inject:""`
}

func (l *bulk) On(ctx context.Context, batch []noted) error {
	var texts []string
	for _, n := range batch {
		texts = append(texts, n.Text)
	}
	hosttest.Equal(l.Spy.t, "deliveries", len(listener.Deliveries(ctx)), len(batch))
	return l.Spy.ran(ctx, "bulk", strings.Join(texts, ""))
}

func TestABatchIsFullOrHasWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newSpy(t, nil), time.Now()
		note(t, hosttest.InMemory(t).Start(serve[bulk](s)), "a", "b", "c", "d", "e")
		s.expect("bulk:abcd")
		hosttest.Equal(t, "wait for a full batch", time.Since(began), 0)
		s.expect("bulk:e")
		hosttest.Equal(t, "wait for the rest", time.Since(began), time.Second)
	})
}

func TestOneBadMessageParksNoNeighbour(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error":  func() error { return errBroken },
		"panic":  func() error { panic("no") },
		"Goexit": func() error { runtime.Goexit(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
				s := newSpy(t, func(c call) error {
					if strings.Contains(c.text, "X") {
						return fail()
					}
					return nil
				})
				h := e.Create(serve[bulk](s))
				hosttest.Must(t, h.RegisterListeners(t.Context()))
				note(t, h, "a", "X", "b")
				e.Put(foreign("note.made", "Noted", "{"))
				hosttest.Must(t, h.StartListening(t.Context()))
				s.expect("bulk:aXb", "bulk:a", "bulk:Xb", "bulk:X", "bulk:b")
				parked := e.Take("bulk.error", 2)
				hosttest.Equal(t, "parked", []string{string(parked[0].Body), string(parked[1].Body)}, []string{`{"Text":"X","Tags":null}`, "{"})
			})
		})
	}
}

type deposit struct {
	publisher.DomainEvent `topic:"deposit"`
	Account, Serial       int
}

type teller struct {
	_   listener.Queue          `queue:"teller" retry:"5ms"`
	_   listener.Topic[deposit] `partition:"Account"`
	Spy *spy                    `inject:""`
}

func (l *teller) On(ctx context.Context, d deposit) error {
	return l.Spy.ran(ctx, strconv.Itoa(d.Account), strconv.Itoa(d.Serial))
}

func TestEachKeyKeepsItsOrderThroughRetries(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		const n = 2000
		random, want := rand.New(rand.NewPCG(1, 2)), map[string][]string{}
		var events []publisher.Message
		for i := range n {
			account := random.IntN(20)
			events = append(events, deposit{Account: account, Serial: i})
			want[strconv.Itoa(account)] = append(want[strconv.Itoa(account)], strconv.Itoa(i))
		}
		var mu sync.Mutex
		got, done := map[string][]string{}, make(chan struct{}, n)
		s := newSpy(t, func(c call) error {
			if strings.HasSuffix(c.text, "07") && c.Attempt == 1 {
				return errBroken
			}
			runtime.Gosched()
			mu.Lock()
			defer mu.Unlock()
			got[c.handler] = append(got[c.handler], c.text)
			done <- struct{}{}
			return nil
		})
		s.calls = make(chan call, 2*n)
		hosttest.Must(t, e.Start(serve[teller](s)).Publisher().Publish(t.Context(), events...))
		for range n {
			hosttest.Receive(t, done)
		}
		for account := range want {
			if !slices.Equal(got[account], want[account]) {
				t.Fatalf("account %s got %v, want %v", account, got[account], want[account])
			}
		}
	})
}

func TestASlowKeyHoldsUpNoOther(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		gate := make(chan error)
		s := newSpy(t, func(c call) error {
			if c.text == "0" {
				return <-gate
			}
			return nil
		})
		p := e.Start(serve[teller](s)).Publisher()
		hosttest.Must(t, p.Publish(t.Context(), deposit{Account: 1}))
		s.expect("1:0")
		hosttest.Must(t, p.Publish(t.Context(), deposit{Account: 1, Serial: 1}, deposit{Account: 2, Serial: 2}))
		s.expect("2:2")
		close(gate)
		s.expect("1:1")
	})
}

type misplaced struct {
	_ listener.Queue          `queue:"m" batch:"5"`
	_ listener.Topic[deposit] `partition:"Acount"`
}

func (*misplaced) On(deposit) {}

func TestPaceMistakes(t *testing.T) {
	_, err := hostbuilder.New().AddListeners(listener.Of[misplaced]()).WithBus(hosttest.InMemory(t).Bus).CreateHost()
	hosttest.Mentions(t, err, "2 mistakes", "takes a slice", fmt.Sprintf("partition:%q", "Account"))
}
