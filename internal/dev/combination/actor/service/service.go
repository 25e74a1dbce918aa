// Package service is what the combination test disturbs: a host with one queue,
// whose handlers do as each [Job] says and write that in a [Journal].
package service

import (
	"errors"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox"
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
	// Database is the URL of a PostgreSQL that has the [EffectsTable]. Only the [Inbox] listener needs it.
	Database string
	// Ticks adds a cron job for each second. It needs the database.
	Ticks bool
	// Timeouts adds the handler for [Hanging].
	Timeouts bool
}

// Service is a running instance.
type Service struct {
	Host    *host.MicroserviceHost
	journal *Journal
	// These are nil without the [Inbox] listener.
	database *database
	outbox   *outbox.Outbox
}

// Start runs an instance on the builder's bus.
func Start(b *hostbuilder.Builder, c Config) (*Service, error) {
	journal, err := OpenJournal(c.Dir)
	if err != nil {
		return nil, err
	}
	s := &Service{journal: journal}
	if c.Listener == Inbox {
		if s.database, err = openDatabase(c.Database); err != nil {
			return nil, errors.Join(err, s.release())
		}
		b.RegisterDependencies(fx.Supply(s.database.Pool), outbox.Module(), fx.Populate(&s.outbox))
	}
	s.Host, err = b.AddListeners(listeners[c.Listener]).AddListeners(c.timeListeners()...).
		DeclareQueue(QueueName, c.Queue).
		RegisterDependencies(fx.Supply(&worker{c, journal})).
		WithShutdownTimeout(ShutdownTimeout).
		Start()
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	journal.Write(Record{Event: Ready, Process: c.Process})
	return s, nil
}

// Close stops the instance. A handler that outlives it records and commits
// nothing more, as if its process had ended.
func (s *Service) Close() error { return errors.Join(s.Host.Close(), s.release()) }

func (s *Service) release() error {
	err := s.journal.Close()
	if s.database != nil {
		s.database.close()
	}
	return err
}
