package testbus

import (
	"fmt"
	"maps"
	"slices"
)

// mishaps counts the faults that a test has asked for and that are yet to happen.
type mishaps struct {
	duplicates map[string]int // by queue
	drops      int
	refusals   int
}

// DuplicateNext makes the next message that enters the queue arrive twice, with
// the same id, as it can after a lost confirm or acknowledgement. Each call
// affects one more message. If there is no such queue by the next [Bus.Wait],
// that says so.
func (b *Bus) DuplicateNext(queue string) {
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	b.broker.mishaps.duplicates[b.names.Full(queue)]++
}

// DropNextReply loses the next reply: the command has run, but its caller waits
// until its deadline and gets an error matching [bus.ErrUnknownOutcome].
// Each call affects one more reply.
func (b *Bus) DropNextReply() {
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	b.broker.mishaps.drops++
}

// RefuseNextPublish makes the next Publish store nothing and fail with an error
// matching [bus.ErrRefused], as for a full queue. Each call affects one more
// Publish. Calls, [Bus.Dispatch] and [Queue.Enqueue] are not affected.
func (b *Bus) RefuseNextPublish() {
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	b.broker.mishaps.refusals++
}

// strikes uses up one of the faults that are left, if there is any.
func strikes(left *int) bool {
	if *left == 0 {
		return false
	}
	*left--
	return true
}

// copies returns how often a queue stores the message that enters it now.
func (m *mishaps) copies(queue string) int {
	if m.duplicates[queue] == 0 {
		return 1
	}
	m.duplicates[queue]--
	return 2
}

// noteMisaimed keeps a misspelt queue from passing a test that saw no duplicate.
func (b *Bus) noteMisaimed() {
	br := b.broker
	for _, full := range slices.Sorted(maps.Keys(br.mishaps.duplicates)) {
		if name, own := b.names.Logical(full); own && br.queues[full] == nil {
			delete(br.mishaps.duplicates, full)
			b.noteFault(fmt.Errorf("testbus: DuplicateNext: there is no queue %q; use one of %q", name, b.queueNames()))
		}
	}
}
