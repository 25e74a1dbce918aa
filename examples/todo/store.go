package main

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
)

// Item is one thing to do.
type Item struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	IsComplete bool   `json:"isComplete"`
}

// ErrNotFound says that no item has the id.
var ErrNotFound = errors.New("no item has this id")

// Store keeps items in memory. It is safe for concurrent use.
type Store struct {
	mu    sync.Mutex
	items map[int64]Item
	ids   map[string]int64 // by the id of the message that made the item
}

// NewStore returns an empty store.
func NewStore() *Store { return &Store{items: map[int64]Item{}, ids: map[string]int64{}} }

// Add gives the item an id. A message can arrive twice, so each adds only once.
func (s *Store) Add(messageID string, item Item) Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	if item.ID = s.ids[messageID]; item.ID == 0 {
		item.ID = int64(len(s.ids) + 1)
		s.ids[messageID], s.items[item.ID] = item.ID, item
	}
	return item
}

// List returns all items, oldest first.
func (s *Store) List() []Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	items := slices.AppendSeq([]Item{}, maps.Values(s.items)) // never nil, which JSON writes as null
	slices.SortFunc(items, func(a, b Item) int { return cmp.Compare(a.ID, b.ID) })
	return items
}

// Get returns one item.
func (s *Store) Get(id int64) (Item, error) { return s.find(id, func() {}) }

// Replace overwrites the item that has the same id, and returns the old one.
func (s *Store) Replace(item Item) (Item, error) {
	return s.find(item.ID, func() { s.items[item.ID] = item })
}

// Delete removes an item and returns it.
func (s *Store) Delete(id int64) (Item, error) { return s.find(id, func() { delete(s.items, id) }) }

// find calls then, under the lock, if the item exists.
func (s *Store) find(id int64, then func()) (Item, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	item, ok := s.items[id]
	if !ok {
		return Item{}, ErrNotFound
	}
	then()
	return item, nil
}
