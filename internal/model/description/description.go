// Package description is a service as a JSON document: what it handles, what
// it sends, its errors and its topology.
//
// Start with [Of] to make one from a service's routes, or [Read] to load one.
// The same service always gives the same bytes, and they hold no address and no
// secret. Exchange and queue names are logical: they lack [Service.Prefix].
package description

import (
	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec/schema"
	"github.com/nijn/nijn/internal/model/contract"
)

// Version numbers the format. It rises when an older reader would misread a document.
const Version = 1

// Instance stands for the part of a queue's name that differs in each process.
const Instance = "{instance}"

// Service is the whole document.
type Service struct {
	Version  int
	Name     string
	Exchange bus.Exchange // the bus's own
	Prefix   string       `json:",omitempty"`
	Profile  string       `json:",omitempty"` // the value of NIJN_COMPAT
	// AuditLog names the stream in Topology that keeps every event, if it is on.
	AuditLog string `json:",omitempty"`
	// Replays says that the service reads the audit log.
	Replays bool `json:",omitempty"`

	Consumes []Queue `json:",omitempty"`
	Sends    []Send  `json:",omitempty"`
	Errors   []Error `json:",omitempty"`
	// Topology is all that the service declares, side queues included.
	Topology bus.Topology
}

// Queue is a queue that the service reads.
type Queue struct {
	// Name holds [Instance] if each process has a queue of its own.
	Name string
	// Rate and Breaker are written as their tags are.
	Rate     string `json:",omitempty"`
	Breaker  string `json:",omitempty"`
	Handlers []Handler
}

// Message is what sender and handler have to agree on.
type Message struct {
	Kind contract.Kind
	// Names are all accepted, and the first is sent. A raw handler has none.
	Names []string `json:",omitempty"`
	// ContentType is that of its body and its result. It is empty for JSON.
	ContentType string `json:",omitempty"`
	// Schema is missing for a raw handler, and for a bus's own codec that does not write JSON.
	Schema *Schema `json:",omitempty"`
	Result *Schema `json:",omitempty"` // of a command
}

// Handler is one method on a queue.
type Handler struct {
	Name string
	Message
	Raw      bool          `json:",omitempty"` // it takes any message, undecoded
	Bindings []bus.Binding `json:",omitempty"` // of an event handler
	Timeout  string        `json:",omitempty"` // its own, or else its queue's
}

// Send is a message that the service sends, at its address after routes.
type Send struct {
	Message
	// Exchange is empty for a message that goes straight to Queue.
	Exchange string `json:",omitempty"`
	Topic    string `json:",omitempty"`
	// Keyed says that each event picks its own key, so that Topic may not be it.
	Keyed bool   `json:",omitempty"`
	Queue string `json:",omitempty"`
	// Cron and Zone are set for a task that the service sends itself at each tick.
	Cron string `json:",omitempty"`
	Zone string `json:",omitempty"`
}

// Error is a registered error that the service lets cross under its name.
type Error struct {
	Name   string
	Schema *Schema `json:",omitempty"` // none for a sentinel
}

// Schema is what a body holds.
type Schema = schema.Schema
