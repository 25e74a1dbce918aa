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

// Quarantine holds messages that have come back unsettled.
func Quarantine(queue string) string { return queue + ".quarantine" }
