package service

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Tick is one run of the cron job.
type Tick struct {
	Time, Ran time.Time
	MessageID string
}

// writeTick gives each run a file, which appears whole or not at all.
func writeTick(dir string, at time.Time, messageID string) error {
	file, err := os.CreateTemp(dir, "run-")
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(Tick{at, time.Now(), messageID}), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), file.Name()+".tick")
}

// ReadTicks returns the runs of all instances, in no order.
func ReadTicks(dir string) ([]Tick, error) {
	names, err := fs.Glob(os.DirFS(dir), "*.tick")
	if err != nil {
		return nil, err
	}
	ticks := make([]Tick, len(names))
	for i, name := range names {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err = errors.Join(err, json.Unmarshal(text, &ticks[i])); err != nil {
			return nil, err
		}
	}
	return ticks, nil
}
