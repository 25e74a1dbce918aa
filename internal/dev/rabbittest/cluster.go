package rabbittest

import (
	"crypto/rand"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
)

const clusterSize = 3

// NewCluster starts three nodes that form one cluster, and stops them when the
// test ends. Each may be killed and restarted by itself.
func NewCluster(t testing.TB) []*Node {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("rabbittest: start a cluster: %v", err)
		}
	}
	server, err := findServer(t.Context())
	must(err)

	config := "cluster_formation.peer_discovery_backend = classic_config\n"
	nodes := make([]*Node, clusterSize)
	for i := range nodes {
		l, err := newLayout(server, 0)
		must(err)
		l.Name = fmt.Sprint("rabbit", i+1)
		nodes[i] = &Node{layout: l, owned: true}
		nodes[i].stopAfter(t)
		nodes[i].layout.EPMD = nodes[0].layout.EPMD // where the nodes find each other
		config += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s\n", i+1, l.nodeName())
	}
	must(nodes[0].startEPMD(t.Context()))

	// A node waits for its peers as it boots, so they boot together.
	cookie := rand.Text()
	booting, ctx := errgroup.WithContext(t.Context())
	for _, n := range nodes {
		booting.Go(func() error {
			if err := n.layout.writeFiles(config, cookie); err != nil {
				return err
			}
			return n.boot(ctx)
		})
	}
	must(booting.Wait())
	_, err = nodes[0].Ctl(t.Context(), "await_online_nodes", fmt.Sprint(clusterSize), "--timeout", "60")
	must(err)
	return nodes
}

// Name returns the name by which the broker's tools know the node.
func (n *Node) Name() string { return n.layout.nodeName() }
