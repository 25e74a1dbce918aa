package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// nobody is the user and group that run the server when we are root, which PostgreSQL refuses.
const nobody = 65534

var errPortTaken = errors.New("the port is taken")

func (s *Server) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, name), append([]string{"-D", "data"}, args...)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, childAttributes()
	cmd.SysProcAttr.Credential = s.owner
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	return cmd
}

func (s *Server) initialize(ctx context.Context) error {
	// The folder keeps other users out.
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.password), 0o644); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		s.owner = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(s.dir, nobody, nobody); err != nil {
			return err
		}
	}
	out, err := s.command(ctx, "initdb", "-U", "postgres", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}

// Kill crashes the server, and returns once all its processes have ended.
func (s *Server) Kill() {
	if s.process == nil {
		return
	}
	// SIGQUIT ends every backend at once, with nothing flushed. SIGKILL would leave them running for a while.
	_ = s.process.Signal(syscall.SIGQUIT) // fails only if it has ended already
	<-s.exited
	s.process = nil
}

// Restart kills the server if it runs, and returns once it has recovered its data, at the same address.
func (s *Server) Restart(ctx context.Context) error {
	s.Kill()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(context.WithoutCancel(ctx), "postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "", "-N", "300")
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
	s.process, s.exited = cmd.Process, exited
	return s.await(ctx, log.Name())
}

func (s *Server) await(ctx context.Context, logPath string) error {
	for ended := false; ; {
		log, err := os.ReadFile(logPath)
		switch text := string(log); {
		case err != nil || strings.Contains(text, "ready to accept connections"):
			return err
		case strings.Contains(text, "Address already in use"):
			return errPortTaken
		case ended:
			return fmt.Errorf("postgres has ended:\n%s", text)
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-s.exited:
			ended = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
