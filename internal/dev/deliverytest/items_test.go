package deliverytest

import (
	"os"
	"strings"

	"github.com/nijn/nijn/publisher"
)

// item is the content of every message.
type item struct {
	N       int // counts from 1 in each test
	Key     int
	After   int    // the N of the item before it with the same key, or 0
	Padding string `json:",omitempty"`
	Bomb    bomb   `json:",omitempty"`
}

// bomb, if it is set, kills a child that decodes it.
type bomb bool

func (*bomb) UnmarshalJSON([]byte) error {
	if os.Getenv(childVariable) != "" {
		os.Exit(3)
	}
	return nil
}

type event struct {
	publisher.DomainEvent `topic:"item"`
	item
}

type task struct {
	publisher.DomainTask `queue:"work"`
	item
}

// items numbers a test's items, and links each to its key's predecessor.
type items struct {
	count int
	last  map[int]int // by key
}

func (s *items) next(key int) item {
	s.count++
	it := item{N: s.count, Key: key, After: s.last[key]}
	s.last[key] = it.N
	return it
}

// spread returns n new items, which take turns over the keys from 0 up.
func (s *items) spread(n, keys int) []item {
	made := make([]item, n)
	for i := range made {
		made[i] = s.next(i % keys)
	}
	return made
}

// large pads each item to 1 MiB.
func large(small []item) []item {
	padding := strings.Repeat("x", 1<<20)
	for i := range small {
		small[i].Padding = padding
	}
	return small
}
