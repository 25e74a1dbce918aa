package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// CreateItem adds an item, even if its caller has stopped waiting.
type CreateItem struct {
	publisher.DomainCommand[Item] `queue:"items" expires:"never"`

	Name       string `json:"name"`
	IsComplete bool   `json:"isComplete"`
}

// DeleteItem removes an item and replies with it.
type DeleteItem struct {
	publisher.DomainCommand[Item] `queue:"items" expires:"never"`

	ID int64 `json:"id"`
}

// Worker carries out both commands.
type Worker struct {
	_ listener.Sends[CreateItem]
	_ listener.Sends[DeleteItem]
	_ listener.Command[CreateItem]
	_ listener.Command[DeleteItem]

	Store *Store        `inject:""`
	Delay time.Duration `inject:""`
	Log   *slog.Logger  `inject:""`
}

func init() {
	listener.Register[Worker]()
	exceptions.RegisterValue("todo.NotFound", ErrNotFound)
}

// Create answers CreateItem.
func (w *Worker) Create(ctx context.Context, c CreateItem) (Item, error) {
	select {
	case <-time.After(w.Delay):
	case <-ctx.Done():
		return Item{}, ctx.Err()
	}
	item := w.Store.Add(listener.Delivery(ctx).MessageID, Item{Name: c.Name, IsComplete: c.IsComplete})
	w.Log.InfoContext(ctx, "created", "id", item.ID)
	return item, nil
}

// Delete answers DeleteItem.
func (w *Worker) Delete(c DeleteItem) (Item, error) { return w.Store.Delete(c.ID) }
