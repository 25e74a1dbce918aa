package service

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/publisher"
)

// Note is an event that no job causes. With notes a test fills the outbox, also of an instance that has no broker.
type Note struct {
	publisher.DomainEvent `topic:"combination.note"`

	Key    string
	Number int // from 1, within its key
	// Queue, if set, is where it goes in place of its topic.
	Queue string
}

// WriteNotes commits notes to the outbox, in one transaction. The instance needs the [Inbox] listener.
func (s *Service) WriteNotes(ctx context.Context, notes []Note) error {
	return pgx.BeginFunc(ctx, s.database.Pool, func(tx pgx.Tx) error {
		for _, n := range notes {
			p := s.outbox.In(tx).With(outbox.Key(n.Key))
			if n.Queue != "" {
				p = p.With(publisher.Queue(n.Queue))
			}
			if err := p.Publish(ctx, n); err != nil {
				return err
			}
		}
		return nil
	})
}
