// Package tags reads the struct tags of message embeds and listener markers.
//
// Start with [Parse]. The package sees strings and never a user's type, so
// that the host and a static analyzer give the same messages.
//
// To add a key, add a field to the struct in this file that stands for its
// place. The field's type checks the value.
package tags

// Event is the tag of publisher.DomainEvent.
type Event struct {
	Topic    Key          `tag:"topic"`
	Names    Names        `tag:"name"`
	Exchange ExchangeName `tag:"exchange"`
	Codec    Codec        `tag:"codec"`
}

// Task is the tag of publisher.DomainTask.
type Task struct {
	Queue QueueName `tag:"queue"`
	Names Names     `tag:"name"`
	Codec Codec     `tag:"codec"`
}

// Command is the tag of publisher.DomainCommand.
type Command struct {
	Queue   QueueName `tag:"queue"`
	Names   Names     `tag:"name"`
	Timeout Duration  `tag:"timeout"`
	Expires Expires   `tag:"expires"`
	Codec   Codec     `tag:"codec"`
}

// QueueMarker is the tag of listener.Queue.
type QueueMarker struct {
	Queue QueueName `tag:"queue"`
	Scope Scope     `tag:"scope"`
	Settings
}

// TopicMarker is the tag of listener.Topic.
type TopicMarker struct {
	Patterns Patterns     `tag:"topic"`
	Method   string       `tag:"method"`
	Exchange ExchangeName `tag:"exchange"`
	Inbox    Switch       `tag:"inbox"`
	Timeout  Timeout      `tag:"timeout"`
	Chain

	// These are the queue's settings, but they read well beside the message.
	Batch     Batch    `tag:"batch"`
	Wait      Duration `tag:"wait"`
	Partition string   `tag:"partition"`
	Rate      Rate     `tag:"rate"`
	Breaker   Breaker  `tag:"breaker"`
}

// CommandMarker is the tag of listener.Command and listener.Task.
type CommandMarker struct {
	Queue    QueueName `tag:"queue"`
	Names    Names     `tag:"name"`
	Method   string    `tag:"method"`
	Scope    Scope     `tag:"scope"`
	Inbox    Switch    `tag:"inbox"`
	Settings           // but its Timeout is the handler's
	Chain
	Timing
}

// Handler is what the config file says about a handler.
type Handler struct {
	Timeout Timeout `tag:"timeout"`
	Chain
	Timing
}

// Timing says when a task is sent by itself.
type Timing struct {
	Cron Expression `tag:"cron"`
	Zone Zone       `tag:"zone"`
}

// Chain is what a marker says about its handler's place among others.
type Chain struct {
	Step    Step    `tag:"step"`
	OnError OnError `tag:"onerror"`
}

// Exchange is a declared exchange.
type Exchange struct {
	Name ExchangeName `tag:"name"`
	Kind ExchangeKind `tag:"kind"`
}

// Settings are what a marker says about its queue. A zero field was left out.
type Settings struct {
	Concurrency Concurrency `tag:"concurrency"`
	Prefetch    Prefetch    `tag:"prefetch"`
	Retry       Delays      `tag:"retry"`
	Kind        QueueKind   `tag:"kind"`
	Retention   Retention   `tag:"retention"`
	Ordered     Switch      `tag:"ordered"`
	Durable     Switch      `tag:"durable"`
	Ack         Switch      `tag:"ack"`
	Instance    Switch      `tag:"instance"`
	Batch       Batch       `tag:"batch"`
	Wait        Duration    `tag:"wait"`
	Partition   string      `tag:"partition"`
	Rate        Rate        `tag:"rate"`
	Breaker     Breaker     `tag:"breaker"`
	Timeout     Timeout     `tag:"timeout"` // for the handlers that have none of their own
}

// Place is any of the structs that a tag decodes into.
type Place interface {
	Event | Task | Command | QueueMarker | TopicMarker | CommandMarker | Settings | Handler | Exchange
}
