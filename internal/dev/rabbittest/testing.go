package rabbittest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"testing"
)

// NodeVariable names the environment variable that points [Shared] at a running
// node. Its value comes from [Node.Describe].
const NodeVariable = "RABBITTEST_NODE"

var (
	inMain     bool
	stopShared = func() error { return nil }
	sharedNode = sync.OnceValues(openShared)
)

// New starts a node for this test alone, and stops it when the test ends.
func New(t testing.TB, opts Options) *Node {
	t.Helper()
	n, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	n.stopAfter(t)
	return n
}

func (n *Node) stopAfter(t testing.TB) {
	t.Cleanup(func() {
		if err := n.Stop(); err != nil {
			t.Error(err)
		}
	})
}

// Main runs the tests, stops the shared node if they started one, and returns
// the exit code:
//
//	func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }
func Main(m *testing.M) int {
	inMain = true
	code := m.Run()
	if err := stopShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return max(code, 1)
	}
	return code
}

// Shared returns the node that RABBITTEST_NODE describes, or else one started
// on first use for this test binary. It cannot be killed, restarted or stopped.
func Shared(t testing.TB) *Node {
	t.Helper()
	if !inMain {
		t.Fatal("rabbittest: nothing would stop the shared node; add func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }")
	}
	n, err := sharedNode()
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// URL returns the AMQP URL of an empty vhost on the shared node.
func URL(t testing.TB) string {
	t.Helper()
	return Shared(t).NewVhost(t)
}

// Describe returns the value of RABBITTEST_NODE that shares this node with
// other processes.
func (n *Node) Describe() string {
	text, _ := json.Marshal(n.layout) // strings and numbers always encode
	return string(text)
}

func openShared() (*Node, error) {
	if description := os.Getenv(NodeVariable); description != "" {
		return attach(description)
	}
	n, err := Start(context.Background(), Options{})
	if err != nil {
		return nil, err
	}
	stopShared = n.Stop
	return &Node{layout: n.layout}, nil
}

func attach(description string) (*Node, error) {
	n := new(Node)
	err := json.Unmarshal([]byte(description), &n.layout)
	if err == nil {
		err = accepts(n.layout.AMQP)(context.Background())
	}
	if err != nil {
		return nil, fmt.Errorf("rabbittest: %s does not describe a running node; unset it to get a new one: %w", NodeVariable, err)
	}
	return n, nil
}
