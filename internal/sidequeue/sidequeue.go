// Package sidequeue spells the names of the queues that nijn keeps beside a listener's own.
//
// The names are stored on brokers, so none of them ever changes.
package sidequeue

import "strings"

const errorSuffix = ".error"

// Error holds the parked messages.
func Error(queue string) string { return queue + errorSuffix }

// CutError undoes [Error]. Any other name comes back as it is, with false.
func CutError(name string) (queue string, found bool) { return strings.CutSuffix(name, errorSuffix) }

// Delay holds the failed messages that wait out a delay, which is written as in a retry tag.
func Delay(queue, delay string) string { return Retry(queue) + "." + delay }

// Retry is where a stream's failed events come back, since the stream must not get them twice.
func Retry(stream string) string { return stream + ".retry" }

// Position holds the place of a stream's reader.
func Position(stream string) string { return stream + ".position" }

// Lock decides which instance reads a queue that has one reader.
func Lock(queue string) string { return queue + ".lock" }

// Marks records which returned messages each process has in hand.
func Marks(queue string) string { return queue + ".marks" }

// Front holds messages that have come back, and go before those in the queue itself.
//
// It has two names, because the first release can still be running on the same
// queues. That one dispatches what is in .quarantine, as is wanted here, but on
// an ordered queue it purges it.
func Front(queue string, ordered bool) string {
	if ordered {
		return queue + ".front"
	}
	return queue + ".quarantine"
}
