package dispatch

import (
	"fmt"
	"slices"
	"sync"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec/payload"
)

// maxOtherNames bounds a queue's warnings, since senders choose the names.
const maxOtherNames = 100

// otherNames are senders' names that fit no type, and have been warned of.
type otherNames struct {
	mu   sync.Mutex
	seen map[string]bool
}

func (o *otherNames) isNew(name string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.seen[name] || len(o.seen) == maxOtherNames {
		return false
	}
	o.seen[name] = true
	return true
}

// checkOtherName is for a nameless message that fits one type, which its sender calls otherwise.
// Two teams often name one message differently, so it takes more than that to refuse it.
func (p *Pipeline) checkOtherName(m *bus.Message, label payload.Label, fitting []*handler) error {
	const fix = "if they are the same, add the sender's name to the type's name tag, and if not, add a handler for a type of that name"
	theirs := fmt.Sprintf("%.255s", label.Names[0])
	for _, h := range fitting {
		if i := slices.IndexFunc(h.Names, label.IsOfFamily); i >= 0 {
			return fmt.Errorf("it calls itself %q, and is no %q, which is a name of the same family; %s", theirs, h.Names[i], fix)
		}
		if err := p.bodies.Misfit(m, h.body); err != nil {
			return fmt.Errorf("it calls itself %q, and is no %q: %w; %s", theirs, h.Names[0], err, fix)
		}
	}
	if p.otherNames.isNew(theirs) {
		p.log.Warn("a message is handled as the only type that its key and members fit, though its sender calls it otherwise; "+fix,
			"sent", theirs, "handled_as", fitting[0].Names[0])
	}
	return nil
}
