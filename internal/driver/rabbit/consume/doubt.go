package consume

import (
	"errors"
	"fmt"
	"time"

	"github.com/nijn/nijn/bus"
)

// doubt fails if the end of a consumer's last session may make a message come twice.
func (s *session) doubt() error {
	faults := []error{s.mover.lastFault(), s.renewer.lastFault()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client.Blocked() {
		faults = append(faults, s.frontFault)
	}
	for _, fault := range faults {
		// The broker may yet store the copy, and the original has gone back.
		if errors.Is(fault, bus.ErrUnknownOutcome) {
			return fmt.Errorf("a message of queue %q may come twice, under one id: %w", s.fullName, fault)
		}
	}
	// A silent connection is found out within two heartbeats.
	conn := s.ch.Conn
	if conn.Gone() && s.client.Life.Err() == nil && time.Since(s.acks.flush()) < 2*conn.Heartbeat() {
		return fmt.Errorf("handled messages of queue %q may come again: the connection was lost during the stop", s.fullName)
	}
	return nil
}
