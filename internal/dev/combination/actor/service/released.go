//go:build released

package service

import (
	"context"
	"errors"

	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// The released commit has none of what later.go uses, so no test asks it for that.

func putOff() error { return errors.ErrUnsupported }

// SetPaused fails.
func (*Service) SetPaused(bool) error { return errors.ErrUnsupported }

func keepDiary(context.Context, *publisher.Publisher, Job) (bool, error) { return false, nil }

func (Config) timeListeners() []listener.Definition { return nil }
