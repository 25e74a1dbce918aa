package routes

import "github.com/nijn/nijn/bus"

// Declared is what code and the config file add to the tags. Its values
// override tags, and later entries override earlier ones, key by key.
type Declared struct {
	Exchanges []DeclaredExchange
	Queues    []DeclaredQueue
	Handlers  []DeclaredHandler
	// Routes are the publisher's to follow. Only their names are checked here.
	Routes []DeclaredRoute
}

// DeclaredRoute is a route, and where it was given.
type DeclaredRoute struct {
	Where string
	bus.Route
}

// DeclaredExchange is an exchange besides the bus's own. With no kind, it is a topic exchange.
type DeclaredExchange struct {
	Where string
	bus.Exchange
}

// DeclaredQueue is a queue, which a listener may or may not read.
type DeclaredQueue struct {
	Where, Name string
	// Settings maps the keys of [tags.Settings] to text as it would stand in a tag.
	Settings map[string]string
	// Bindings with no exchange are on the bus's own.
	Bindings []bus.Binding
}

// DeclaredHandler overrides what the markers say about a handler.
type DeclaredHandler struct {
	// Name is a [Handler.Name], or Type.Method if only one handler has that, in any letter case.
	Where, Name string
	// Settings maps the keys of [tags.Handler] to text as it would stand in a tag.
	Settings map[string]string
}
