package store

import (
	"context"
	"hash/crc32"
	"time"
)

const (
	// Lanes is how many claims can be at work at once. A key's lane is stored, so it never changes.
	Lanes = 8
	// ClaimLasts is how long a claim outlives its last use, if other processes could take it over.
	ClaimLasts = 5 * time.Second
	// MaxCount is as far as [Backlog.Waiting] counts.
	MaxCount = 100_000
)

// Row is a message in the outbox. It is fresh until it has failed or is held.
// A held row becomes fresh again when a failed row of its key is deleted, by whoever.
type Row struct {
	ID         int64
	Key        string // empty if it has no order to keep
	Properties string
	Body       []byte
	Attempts   int // that have failed
	// Behind says that it is fresh, and that an earlier row of its key has failed. It comes with no properties or body.
	Behind bool
}

// Lane returns the lane of the row's key.
func (r *Row) Lane() int64 { return int64(crc32.ChecksumIEEE([]byte(r.Key)) % Lanes) }

// Limits bound a claim. Its lanes share the rows evenly.
type Limits struct {
	Lanes   int
	Fresh   int // rows
	Retries int // failed rows whose time has come
	Bytes   int // the row that passes this is the last
}

// Claim is the right to send the rows of some lanes, for one goroutine at a time.
type Claim interface {
	// Rows are the fresh ones, oldest first, and then the retries.
	Rows() []Row
	// Renew keeps the claim from lapsing, or fails if it has.
	Renew(ctx context.Context) error
	// Finish stores the outcome, and ends the claim even if that fails.
	Finish(ctx context.Context, o Outcome) error
}

// Outcome is what became of a claim's rows. Those that it leaves out stay as they are.
type Outcome struct {
	Sent   []int64
	Failed []Failure
	// Held are kept out of later claims, if they are still behind a failed row.
	Held []int64
}

// Failure is an attempt to send a row. Stores pass a list of them to the database as JSON.
type Failure struct {
	ID    int64         `json:"id"`
	Wait  time.Duration `json:"wait"` // until the next attempt
	Cause string        `json:"cause"`
}

// Backlog counts the outbox's rows.
type Backlog struct {
	// Waiting counts the fresh rows that are behind no failed one. Delay is the age of the oldest.
	Waiting int64
	Delay   time.Duration
	// Failed counts the rows that have failed, and Due those of them whose time has come.
	Failed, Due int64
}
