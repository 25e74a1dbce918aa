package consume

import (
	"context"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/lock"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

// joinLock keeps the lock of the session before, if that still has it.
func (s *session) joinLock(conn *transport.Connection) (err error) {
	name, keeper := s.queue.Lock, lock.Keeper(nil)
	if s.reader != nil {
		name, keeper = s.queue.Position, s.reader.Keep
	}
	if name == "" || s.sub.HistoryOnly {
		return nil
	}
	if s.lock = s.keptLock.Load(); s.lock == nil || !s.lock.On(conn) {
		s.releaseLock() // it may live on, on a node that has lost its replica of the stream
		if s.lock, err = lock.Join(s.trying, s.client, conn, name, keeper); err != nil {
			return err
		}
		s.keptLock.Store(s.lock)
	}
	// The lock may be another's by now, so what was fetched must not run here.
	held := s.lock
	detach := context.AfterFunc(held.Alive, func() { s.fail(context.Cause(held.Alive)) })
	context.AfterFunc(s.alive, func() { detach() })
	return nil
}

// awaitLock says why the session ends, if it does so as a standby.
func (s *session) awaitLock() error {
	for s.currentPause() == nil {
		select {
		case <-s.lock.Granted:
			if s.currentPause() == nil {
				return nil
			}
		case <-s.wake:
		case <-s.taking.Done():
			return bus.ErrClosed
		case <-s.alive.Done():
			return context.Cause(s.alive)
		}
	}
	return bus.ErrGivenBack
}

func (s *session) setStandby(standby bool) {
	if s.standby.Swap(standby) != standby {
		wait.Signal(s.changed)
	}
	if standby && s.reader != nil {
		s.reader.StandBy(s.lock)
	}
}
