package deliverytest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/proctest"
)

// childVariable holds the orders of a test binary that is to play a service.
const childVariable = "DELIVERYTEST_CHILD"

type childOrders struct {
	Service               service
	BrokerURL, HandlerURL string
}

// errFatal, from the handler of a child, makes that process die.
var errFatal = errors.New("this item kills the process")

// startChild starts an instance that has its own heap, and can die. The child
// passes each item back over HTTP, so h runs here, with the journal and the gates.
func (r *rig) startChild(s service, h handler) *instance {
	r.t.Helper()
	in := &instance{rig: r}
	server := httptest.NewServer(r.record(in, h))
	r.t.Cleanup(server.Close)
	orders, err := json.Marshal(childOrders{Service: s, BrokerURL: in.connect(), HandlerURL: server.URL})
	hosttest.Must(r.t, err)
	in.process = proctest.Start(r.t, os.Args[0], []string{childVariable + "=" + string(orders), "TMPDIR=" + r.t.TempDir()})
	return in
}

func (in *instance) hasExited() bool {
	select {
	case <-in.process.Exited():
		return true
	default:
		return false
	}
}

// ServeHTTP is the test's end of [remoteHandler].
func (h handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var it item
	err := json.NewDecoder(req.Body).Decode(&it)
	if err == nil {
		err = h(req.Context(), it)
	}
	if errors.Is(err, errFatal) {
		w.WriteHeader(http.StatusGone)
	} else if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

// remoteHandler does as the test's handler at url says.
func remoteHandler(url string) handler {
	return func(ctx context.Context, it item) error {
		it.Padding = ""
		body, _ := json.Marshal(it) // numbers always encode
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusGone {
			os.Exit(3)
		}
		if resp.StatusCode != http.StatusOK {
			return errBroken
		}
		return nil
	}
}

// serveAsChild is the main function of a child.
func serveAsChild(encoded string) error {
	var orders childOrders
	if err := json.Unmarshal([]byte(encoded), &orders); err != nil {
		return err
	}
	go reportHeap()
	h, err := orders.Service.builder(remoteHandler(orders.HandlerURL)).WithURL(orders.BrokerURL).Start()
	if err != nil {
		return err
	}
	return h.Wait()
}
