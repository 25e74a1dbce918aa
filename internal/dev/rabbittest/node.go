// Package rabbittest runs private RabbitMQ nodes for tests.
//
// Call [Main] from TestMain, then [URL] in each test for an empty vhost on a
// shared node. A test that kills or reconfigures its broker calls [New], or
// [NewCluster] for three nodes.
//
// A node listens on loopback only and shares nothing with a RabbitMQ that
// already runs on the machine. RabbitMQ is installed on first use if it is
// missing; set RABBITTEST_SERVER to a rabbitmq-server script to choose one.
package rabbittest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// bootTimeout is generous because a busy CI machine boots many nodes at once.
const bootTimeout = 3 * time.Minute

var errNotOwned = errors.New("rabbittest: other tests use the shared node; call rabbittest.New for one you may kill, restart or stop")

// Options adjusts a node. The zero value suits most tests.
type Options struct {
	// Config holds extra rabbitmq.conf lines. They win over the defaults.
	Config string
	// Port is the AMQP port. Zero picks a free one.
	Port int
}

// Node is one RabbitMQ broker. Its methods are safe for concurrent use.
type Node struct {
	layout layout
	owned  bool

	mu      sync.Mutex
	epmd    *process // in a cluster, only the first node has one
	broker  *process
	stopped bool
}

// Start boots a node and returns once it accepts AMQP connections. The context
// bounds only the start: the node runs until [Node.Stop].
func Start(ctx context.Context, opts Options) (*Node, error) {
	server, err := findServer(ctx)
	if err != nil {
		return nil, fmt.Errorf("rabbittest: %w", err)
	}
	l, err := newLayout(server, opts.Port)
	if err != nil {
		return nil, fmt.Errorf("rabbittest: %w", err)
	}
	n := &Node{layout: l, owned: true}
	if err := n.firstBoot(ctx, opts.Config); err != nil {
		return nil, errors.Join(fmt.Errorf("rabbittest: %w", err), n.Stop())
	}
	return n, nil
}

// Addr returns the host:port of the AMQP listener.
func (n *Node) Addr() string { return loopback(n.layout.AMQP) }

// URL returns the AMQP URL of vhost "/" for the guest user.
func (n *Node) URL() string { return "amqp://guest:guest@" + n.Addr() + "/" }

// Stop ends the node's processes and removes its data. It may be called twice.
func (n *Node) Stop() error {
	if !n.owned {
		return errNotOwned
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.broker.kill()
	n.epmd.kill()
	n.broker, n.epmd, n.stopped = nil, nil, true
	return os.RemoveAll(n.layout.Dir)
}

// Kill crashes the broker with SIGKILL and returns once it is gone. Its data
// stays for [Node.Restart]. Kill panics on the shared node.
func (n *Node) Kill() {
	if !n.owned {
		panic(errNotOwned)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.broker.kill()
}

// Restart boots the broker again with the same ports and data, and returns once
// it accepts AMQP connections. A running broker is shut down cleanly first.
func (n *Node) Restart(ctx context.Context) error {
	if !n.owned {
		return errNotOwned
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stopped {
		return errors.New("rabbittest: cannot restart after Stop, which removes the data; use Kill instead")
	}
	err := n.broker.terminate(ctx)
	if err == nil {
		err = n.boot(ctx)
	}
	if err != nil {
		return fmt.Errorf("rabbittest: restart: %w", err)
	}
	return nil
}

// Ctl runs rabbitmqctl against the node and returns its standard output. Each
// call boots an Erlang VM, so prefer [Node.API].
func (n *Node) Ctl(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(filepath.Dir(n.layout.Server), "rabbitmqctl"), args...)
	cmd.Dir, cmd.Env = n.layout.Dir, n.layout.environ()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("rabbittest: rabbitmqctl: %w\n%s%s", err, out, stderr.String())
	}
	return string(out), nil
}

func (n *Node) firstBoot(ctx context.Context, config string) error {
	if err := n.layout.writeFiles(config, rand.Text()); err != nil {
		return err
	}
	if err := n.startEPMD(ctx); err != nil {
		return err
	}
	return n.boot(ctx)
}

func (n *Node) startEPMD(ctx context.Context) error {
	epmd, err := n.layout.findEPMD()
	if err != nil {
		return err
	}
	// Left to itself, Erlang starts an epmd daemon that outlives the node.
	n.epmd, err = n.launch(ctx, epmd, accepts(n.layout.EPMD))
	return err
}

func (n *Node) boot(ctx context.Context) (err error) {
	amqpUp := accepts(n.layout.AMQP)
	n.broker, err = n.launch(ctx, n.layout.Server, func(ctx context.Context) error {
		if err := amqpUp(ctx); err != nil {
			return err
		}
		return n.API(ctx, http.MethodGet, "/api/whoami", nil, nil)
	})
	return err
}

// launch starts a program and polls until it is ready. On failure the program
// is gone and the error holds the end of its output.
func (n *Node) launch(ctx context.Context, program string, ready func(context.Context) error) (*process, error) {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	name := filepath.Base(program)
	cmd := exec.Command(program)
	cmd.Dir, cmd.Env = n.layout.Dir, n.layout.environ()
	p, err := startProcess(cmd, filepath.Join(n.layout.Dir, name+".log"))
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	for {
		err := ready(ctx)
		if err == nil {
			return p, nil
		}
		select {
		case <-p.exited:
			return nil, fmt.Errorf("%s ended while starting (%s):\n%s", name, cmd.ProcessState, p.logTail())
		case <-ctx.Done():
			p.kill()
			return nil, fmt.Errorf("wait for %s: %w (%w)\n%s", name, ctx.Err(), err, p.logTail())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func accepts(port int) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", loopback(port))
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
