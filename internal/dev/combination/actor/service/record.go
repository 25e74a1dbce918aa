package service

import (
	"fmt"
	"time"
)

// Record is one entry in a [Journal]. Its 32 bytes divide a page, so a SIGKILL
// in the middle of a write never leaves half of one.
type Record struct {
	At      int64 // Unix nanoseconds
	Event   Event
	Process int32
	Job     int32
	Step    int32
	Attempt int32
	MiB     int32
}

// Event says what a [Record] is about.
type Event int32

// An instance writes these.
const (
	Ready Event = iota
	Began
	Succeeded // with the inbox, the commit is yet to come
	Failed
	Cancelled // its context ended, or it lost its database
	PutOff
	Killing // the job is about to end its process
)

// The test writes these.
const (
	Publishing Event = iota + Killing + 1
	Stopping
	Stopped
	StoppedOverdue // or with any other error
	SendingKill
	Died
	Disconnecting // all or some instances
	Reconnected
	KillingBroker
	BrokerBack
	KillingDatabase
	DatabaseBack
	Flooding
	FloodOver
	Weighed // MiB is the process's heap
	HeldUp  // the job could not run beside slow ones, although workers were free
	Paused
	Resuming
	HeldBack // the other instances did not finish the jobs while the process was paused
)

var eventNames = map[Event]string{
	Ready: "ready", Began: "began", Succeeded: "succeeded", Failed: "failed", Cancelled: "cancelled",
	Killing: "killing its process", Publishing: "publishing", Stopping: "stopping", Stopped: "stopped cleanly",
	StoppedOverdue: "stopped overdue", SendingKill: "sending SIGKILL", Died: "died",
	Disconnecting: "disconnecting", Reconnected: "reconnected", KillingBroker: "killing the broker",
	BrokerBack: "the broker is back", Flooding: "sending large jobs", FloodOver: "the large jobs are done",
	KillingDatabase: "killing the database", DatabaseBack: "the database is back",
	Weighed: "weighed", HeldUp: "held up", PutOff: "put off", Paused: "paused", Resuming: "resuming", HeldBack: "held the others back",
}

func (r Record) String() string {
	text := time.Unix(0, r.At).Format("15:04:05.000 ") + eventNames[r.Event]
	for _, field := range []struct {
		name  string
		value int32
	}{{"process", r.Process}, {"job", r.Job}, {"step", r.Step}, {"attempt", r.Attempt}, {"MiB", r.MiB}} {
		if field.value != 0 {
			text += fmt.Sprintf(", %s %d", field.name, field.value)
		}
	}
	return text
}
