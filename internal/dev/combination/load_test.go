package combination

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/publisher"
)

func (s *stage) healthyJob() service.Job {
	return service.Job{
		Key:     fmt.Sprint("key-", s.random.IntN(s.load.keys)),
		Work:    time.Duration(s.random.Int64N(int64(s.load.work) + 1)),
		Padding: strings.Repeat("x", s.random.IntN(s.load.bytes+1)),
	}
}

func (s *stage) healthyWave() []service.Job {
	wave := make([]service.Job, s.load.jobs)
	for i := range wave {
		wave[i] = s.healthyJob()
	}
	return wave
}

// publishWave publishes healthy jobs with the special ones in their middle, and
// returns the id of the first special one.
func (s *stage) publishWave(special ...service.Job) int32 {
	wave := s.healthyWave()
	middle := len(wave) / 2
	return s.publish(slices.Insert(wave, middle, special...)...) + int32(middle)
}

// publish is send, with reminders if the draw has schedules.
func (s *stage) publish(jobs ...service.Job) int32 {
	s.t.Helper()
	for i := range jobs {
		if s.schedules {
			s.fillDiary(&jobs[i], int32(len(s.jobs)+1+i))
		}
	}
	return s.send(jobs...)
}

// send numbers the jobs, and returns the first id once the broker has them all.
// No fault touches its connection meanwhile, so each job is stored exactly once.
func (s *stage) send(jobs ...service.Job) int32 {
	s.t.Helper()
	var messages []publisher.Message
	var records []service.Record
	for _, j := range jobs {
		j.ID = int32(len(s.jobs) + 1)
		if j.Hangs {
			messages = append(messages, service.Hanging{ID: j.ID, Key: j.Key})
		} else {
			messages = append(messages, j)
		}
		records = append(records, service.Record{Event: service.Publishing, Job: j.ID})
		j.Padding = ""
		s.jobs = append(s.jobs, j)
	}
	s.journal.Write(records...)
	must(s.t, s.broker.publisher().Publish(s.t.Context(), messages...))
	return records[0].Job
}
