// Package service is what the combination test disturbs: a host with one queue,
// whose handlers do as each [Job] says and write that in a [Journal].
package service

import (
	"errors"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
)

// QueueName is the service's queue, without a prefix.
const QueueName = "jobs"

// ShutdownTimeout is short, since each overdue stop waits it out.
const ShutdownTimeout = time.Second

// Config describes one instance.
type Config struct {
	// Dir holds the journal and the gates, which all instances share.
	Dir string
	// Process is the instance's number in the journal.
	Process  int32
	Listener Listener
	Queue    hostbuilder.Queue
}

// Service is a running instance.
type Service struct {
	Host    *host.MicroserviceHost
	journal *Journal
}

// Start runs an instance on the builder's bus.
func Start(b *hostbuilder.Builder, c Config) (*Service, error) {
	journal, err := OpenJournal(c.Dir)
	if err != nil {
		return nil, err
	}
	h, err := b.AddListeners(listeners[c.Listener]).
		DeclareQueue(QueueName, c.Queue).
		RegisterDependencies(fx.Supply(&worker{c, journal})).
		WithShutdownTimeout(ShutdownTimeout).
		Start()
	if err != nil {
		return nil, errors.Join(err, journal.Close())
	}
	journal.Write(Record{Event: Ready, Process: c.Process})
	return &Service{h, journal}, nil
}

// Close stops the instance. A handler that outlives it records nothing more,
// as if its process had ended.
func (s *Service) Close() error { return errors.Join(s.Host.Close(), s.journal.Close()) }
