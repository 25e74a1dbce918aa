package chaos

import (
	"encoding/binary"
	"log"
	"os"
	"time"
)

// ledger is a file that all actors append to. Each entry is one system call,
// so it survives a SIGKILL, and owes nothing to the broker under test.
type ledger struct {
	file *os.File
	pid  int32
}

type kind int32

const (
	confirmed   kind = iota // Publish, or a transfer's commit, returned nil
	unconfirmed             // it returned an error
	handled                 // an event's handler succeeded
	failedOnce              // it failed on purpose
	served                  // a command's handler ran
	answered                // a call got the right result, or the right error
	unanswered              // it failed with one of the errors that an outage may cause
	wrong                   // it got anything else
	rolledBack              // a transfer was called off after its Publish
	copied                  // a duplicate that was made on purpose arrived
	settled                 // a transfer's last handler ran
	kinds
)

// entrySize divides a page, so that a kill cannot tear an entry.
const entrySize = 32

type entry struct {
	Kind kind
	PID  int32
	N    int64 // the number of the event or call
	Sent int64 // when it began, in Unix nanoseconds
	At   int64 // when this was written
}

func (l *ledger) write(k kind, n int64, sent time.Time) {
	e := entry{k, l.pid, n, sent.UnixNano(), time.Now().UnixNano()}
	if err := binary.Write(l.file, binary.LittleEndian, e); err != nil {
		log.Fatal(err)
	}
}
