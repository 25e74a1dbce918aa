package deliverytest

import (
	"fmt"
	"os"
	"strings"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/proxytest"
)

// instance is one running copy of a service: a host in this process, or a child process.
type instance struct {
	rig     *rig
	host    *host.MicroserviceHost
	process *proctest.Process
	// proxy is the instance's own way to RabbitMQ.
	proxy *proxytest.Proxy
}

// create makes a host that does not listen yet. It is closed when the test ends.
func (r *rig) create(s service, h handler) *instance {
	r.t.Helper()
	in := &instance{rig: r}
	b := s.builder(r.record(in, h)).WithLogger(r.log.Logger)
	if r.memory != nil {
		b = b.WithBus(r.memory.Bus)
	} else {
		b = b.WithURL(in.connect())
	}
	var err error
	in.host, err = b.CreateHost()
	hosttest.Must(r.t, err)
	r.t.Cleanup(func() { _ = in.host.Close() })
	return in
}

// start returns an instance in this process, once it listens.
func (r *rig) start(s service, h handler) *instance {
	r.t.Helper()
	in := r.create(s, h)
	hosttest.Must(r.t, in.host.StartListening(r.t.Context()))
	return in
}

// connect gives the instance its proxy, and returns the broker's URL by way of it.
func (in *instance) connect() (url string) {
	in.proxy, url = proxytest.For(in.rig.t, in.rig.rabbit.url)
	return url
}

// stop shuts the instance down as a deploy would. It fails if handlers had to be cancelled.
func (in *instance) stop() error {
	if in.host != nil {
		return in.host.Close()
	}
	in.process.Signal(os.Interrupt)
	if code := in.process.Wait(); code != 0 {
		return fmt.Errorf("exit code %d after this output:\n%s", code, in.process.Output())
	}
	return nil
}

// disconnect cuts the instance off, and returns once its consumer has noticed. An ack that is sent before then is simply lost.
func (in *instance) disconnect() {
	in.rig.t.Helper()
	in.cutOff()
	if in.host != nil {
		in.rig.await("the consumer notices its outage", func() bool { return strings.Contains(fmt.Sprint(in.host.Health()), `queue "`) })
	}
}

// cutOff returns once either connection is known to be lost. The test bus goes down for all instances.
func (in *instance) cutOff() {
	in.rig.t.Helper()
	if in.proxy != nil {
		in.proxy.Down()
	} else {
		in.rig.memory.Down()
	}
	if in.host != nil {
		in.rig.await("the instance notices its outage", func() bool { return in.host.Health() != nil })
	}
}

// reconnect ends the outage, and returns once the instance has recovered.
func (in *instance) reconnect() {
	in.rig.t.Helper()
	if in.proxy != nil {
		in.proxy.Up()
	} else {
		in.rig.memory.Up()
	}
	in.rig.await("the instance is healthy again", func() bool { return in.host.Health() == nil })
}

// reset makes the instance lose its connections and make new ones. It may be paused.
func (in *instance) reset() {
	in.rig.t.Helper()
	in.cutOff()
	in.reconnect()
}
