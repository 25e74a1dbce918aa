package pgtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

var errPortTaken = errors.New("the port is taken")

// onFreePort calls start until it has a port that is not taken.
func onFreePort(start func(port int) error) (err error) {
	for range 10 {
		// Below the ports of outgoing connections, so that none takes it before a restart.
		if err = start(10000 + rand.IntN(20000)); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

// daemon is a server's process, if that runs.
type daemon struct {
	process *os.Process
	exited  chan struct{}
}

// start returns once the log has the ready text.
func (d *daemon) start(ctx context.Context, cmd *exec.Cmd, logPath, ready string) error {
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		// The death signal comes when the starting thread ends, so that one is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // the log says why it ended
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	d.process, d.exited = cmd.Process, exited
	return d.await(ctx, logPath, ready)
}

func (d *daemon) await(ctx context.Context, logPath, ready string) error {
	for ended := false; ; {
		log, err := os.ReadFile(logPath)
		switch text := string(log); {
		case err != nil || strings.Contains(text, ready):
			return err
		case strings.Contains(text, "Address already in use"):
			return errPortTaken
		case ended:
			return fmt.Errorf("it has ended:\n%s", text)
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-d.exited:
			ended = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (d *daemon) end(signal os.Signal) {
	if d.process != nil {
		_ = d.process.Signal(signal) // fails only if it has ended already
		<-d.exited
		d.process = nil
	}
}
