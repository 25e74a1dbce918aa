package host

import "time"

// Replay picks events out of the audit log. Its zero value picks all of them.
type Replay struct {
	// From and Until bound the events' times. From counts in, and Until does not.
	From, Until time.Time
	// Names, if any, are the events' names on the wire.
	Names []string
	// Topics, if any, are patterns for their routing keys.
	Topics []string
}
