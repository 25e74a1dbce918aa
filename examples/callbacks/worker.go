package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// CountWords runs even if its caller has stopped waiting.
type CountWords struct {
	publisher.DomainCommand[Count] `queue:"counts" timeout:"2s" expires:"never"`

	Text string `json:"text"`
	// Slow makes the worker outlast the timeout.
	Slow bool `json:"slow"`
}

// Count is the reply.
type Count struct {
	Words int `json:"words"`
}

var errNoText = errors.New(`"text" is missing or blank`)

func init() { exceptions.RegisterValue("callbacks.NoText", errNoText) }

// Worker knows nothing of Redis.
type Worker struct {
	_ listener.Sends[CountWords]
	_ listener.Command[CountWords]
}

func init() { listener.Register[Worker]() }

// Count handles CountWords.
func (*Worker) Count(ctx context.Context, c CountWords) (Count, error) {
	words := strings.Fields(c.Text)
	if len(words) == 0 {
		return Count{}, errNoText
	}
	if c.Slow {
		select {
		case <-time.After(3 * time.Second):
		case <-ctx.Done():
			return Count{}, ctx.Err()
		}
	}
	return Count{len(words)}, nil
}
