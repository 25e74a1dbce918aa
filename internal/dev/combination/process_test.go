package combination

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/proxytest"
)

// process is an actor, which reaches RabbitMQ through a proxy of its own.
type process struct {
	*proctest.Process
	proxy  *proxytest.Proxy
	probes string // a URL
}

func (p *process) stop() func() bool {
	p.Signal(syscall.SIGTERM)
	return func() bool { return p.Wait() == 0 }
}

func (p *process) disconnect() { p.proxy.Cut() }

func (p *process) output() string { return p.Output() }

func (p *process) ended() bool {
	select {
	case <-p.Exited():
		return true
	default:
		return false
	}
}

func (p *process) healthy() bool {
	_, ok := p.probe("ready")
	return ok
}

// heapMiB is huge if the process does not answer.
func (p *process) heapMiB() int32 {
	text, _ := p.probe("heap")
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return math.MaxInt32
	}
	return int32(n)
}

// writeNotes returns once the process has committed the notes to its outbox.
func (p *process) writeNotes(notes ...service.Note) error {
	body, err := json.Marshal(notes)
	if err != nil {
		return err
	}
	return p.post("notes", body)
}

func (p *process) setPaused(paused bool) error {
	return p.post("paused/"+strconv.FormatBool(paused), nil)
}

func (p *process) post(path string, body []byte) error {
	client := &http.Client{Transport: probeClient.Transport, Timeout: time.Minute}
	answer, err := client.Post(p.probes+path, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(answer.Body)
		return fmt.Errorf("post %s: %s: %s", path, answer.Status, cause)
	}
	return nil
}

var probeClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second}

func (p *process) probe(path string) (text string, ok bool) {
	answer, err := probeClient.Get(p.probes + path)
	if err != nil {
		return "", false
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	return string(body), err == nil && answer.StatusCode == http.StatusOK
}
