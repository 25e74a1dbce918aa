// Package configured is right only with what its builder declares.
package configured

import (
	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type Placed struct {
	publisher.DomainEvent `topic:"order.placed" exchange:"shop"`
}

type Audit struct {
	_ listener.Queue `queue:"audit" retention:"7d"`
	_ listener.Topic[bus.Message]
	_ listener.Topic[Placed] `onerror:"continue"`
}

func (Audit) Raw(bus.Message) {}
func (Audit) On(Placed)       {}
