// Package combination tests the delivery rules where features and faults meet.
//
// A seed draws a queue, a load and a row of faults. The test plays the draw,
// and then judges what the handlers recorded and what was parked:
//
//  1. A return is not a death. Only a message that always fails, or that kills
//     the process, is parked, and with its true cause.
//  2. Where order is promised, nothing runs before its predecessor is done.
//  3. One process never runs a message twice at once.
//  4. A consumer holds about 32 MiB beyond what its workers have.
//  5. Nothing is lost, and only a crash, an overdue stop or a lost connection
//     repeats anything.
//  6. With the inbox, a job has one effect and one follow-up event, or neither
//     if it is parked. An outage of the database uses no attempt.
//  7. Nothing scheduled is lost or early, nothing cancelled in time is sent, and
//     each tick of a cron job has one id.
//  8. A rate holds, Later waits and uses no attempt, and a paused instance
//     neither takes jobs nor keeps them from the others.
//
// A seed fixes the draw but not the timing, so a failure may need a few runs.
//
//	go test ./internal/dev/combination
//	go test ./internal/dev/combination -run OnRabbitMQ -seed 1 -draws 200 -timeout 30m
//	go test ./internal/dev/combination -run OnRabbitMQ -seed 7 -draws 1 -released -v
//	go test ./internal/dev/combination -run Draws -queue inbox -draws 40
//
// To join the draws, a queue adds a row to queueTypes, a feature of any queue
// one to features, a fault one to faultTypes, and a promise one to rules. What
// the handlers do is in the folder actor, which also has to build against the
// released commit.
//
// The same stage plays fixed scenes: a rolling upgrade from that commit, the
// migration of the outbox's tables and its step back, and a relay that freezes.
package combination
