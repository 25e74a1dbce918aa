package chaos

import (
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/nijn/nijn/internal/dev/proxytest"
)

const (
	// queueAge is how old queues are before a broker is killed. RabbitMQ can
	// lose a quorum queue that was declared just before.
	queueAge     = 5 * time.Second
	resumeTarget = 2 * time.Second
)

// A fault returns once it is seen to have struck.
type fault struct {
	name   string
	strike func(*run)
}

var (
	cutService     = fault{"cut a service", func(r *run) { r.sever((*proxytest.Proxy).Cut, r.anyService()) }}
	cutCaller      = fault{"cut the caller", func(r *run) { r.sever((*proxytest.Proxy).Cut, r.caller) }}
	cutAll         = fault{"cut everyone", func(r *run) { r.sever((*proxytest.Proxy).Cut, r.everyone()...) }}
	silenceService = fault{"silence a service", func(r *run) { r.sever((*proxytest.Proxy).Silence, r.services[0]) }}
	killService    = fault{"SIGKILL a service", func(r *run) { r.replace(syscall.SIGKILL, -1) }}
	stopService    = fault{"SIGTERM a service", func(r *run) { r.replace(syscall.SIGTERM, 0) }}
	killBroker     = fault{"SIGKILL the broker", (*run).killBroker}
	killLeader     = fault{"SIGKILL the leader", (*run).killLeader}
)

func (r *run) anyService() *actor { return r.services[r.random.IntN(len(r.services))] }
func (r *run) everyone() []*actor { return append([]*actor{r.caller}, r.services...) }

func (r *run) sever(how func(*proxytest.Proxy), actors ...*actor) {
	logged := make([]int, len(actors))
	for i, a := range actors {
		logged[i] = len(a.Output())
		a.each(how)
	}
	for i, a := range actors {
		r.await("a new connection", func() bool { return strings.Contains(a.Output()[logged[i]:], "connected to RabbitMQ") })
	}
}

// replace spares the first service, whose goroutines and heap are compared at the end.
func (r *run) replace(signal syscall.Signal, wantCode int) {
	i := 1 + r.random.IntN(len(r.services)-1)
	old := r.services[i]
	old.Signal(signal)
	if code := old.Wait(); code != wantCode {
		r.t.Errorf("after signal %q the service's exit code is %d, want %d", signal, code, wantCode)
	}
	r.services[i] = r.start("service", old.route)
}

func (r *run) ageQueues(awaitTraffic func()) {
	r.await("the queues to age", func() bool { return time.Since(r.declared) > queueAge })
	awaitTraffic()
}

func (r *run) killBroker() {
	r.ageQueues(r.awaitTraffic)
	node := r.nodes[0]
	node.Kill()
	restarted := make(chan error, 1)
	go func() { restarted <- node.Restart(r.t.Context()) }()
	// The broker is back when its port opens, which is before Restart returns.
	r.await("the broker's return", func() bool {
		conn, err := net.Dial("tcp", node.Addr())
		return err == nil && conn.Close() == nil
	})
	back := time.Now()
	must(r.t, <-restarted)

	resumed := r.pauseSince(back)
	r.t.Logf("every service consumes again %v after the broker's return", resumed)
	if *long && resumed > resumeTarget {
		r.t.Errorf("consuming resumed after %v, want at most %v", resumed, resumeTarget)
	}
}

// killLeader keeps the node down until the other two carry the events.
func (r *run) killLeader() {
	leader := r.leader()
	r.ageQueues(r.awaitTraffic)
	leader.Kill()
	r.t.Logf("without %s, events paused for %v", leader.Name(), r.pauseSince(time.Now()))

	// The commands' classic queue may be down with the node. That must not keep a service from publishing.
	resumed := time.Now()
	for _, s := range r.services {
		r.await("a service's publishing connection", func() bool {
			log := s.Output()
			return strings.LastIndex(log, "connected to RabbitMQ connection=publishing") >
				strings.LastIndex(log, "waiting for RabbitMQ connection=publishing")
		})
	}
	if lag := time.Since(resumed); lag > resumeTarget {
		r.t.Errorf("publishing resumed %v after consuming, want at most %v", lag, resumeTarget)
	}
	must(r.t, leader.Restart(r.t.Context()))
}

// pauseSince waits until every service handles new events, and returns the longest pause of any.
func (r *run) pauseSince(since time.Time) (pause time.Duration) {
	for _, s := range r.services {
		r.await("a service to handle a new event", func() bool { return r.did(s, since, handled) })
		pause = max(pause, r.longestPause(s, since))
	}
	return pause.Round(time.Millisecond)
}
