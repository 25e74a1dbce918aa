package dispatch

import (
	"fmt"
	"sync"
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

func (p *Pipeline) warnOfOtherName(theirs, ours string) {
	if theirs = fmt.Sprintf("%.255s", theirs); p.otherNames.isNew(theirs) {
		p.log.Warn("a message with no type property is handled as the only type that fits it, though its sender calls it otherwise; "+
			"if they are the same, add the sender's name to the type's name tag, and if not, have the sender set the type property, "+
			"or add a handler for a type of that name", "sent", theirs, "handled_as", ours)
	}
}
