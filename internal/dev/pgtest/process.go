package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// nobody is the user and group that run the server when we are root, which PostgreSQL refuses.
const nobody = 65534

func (s *Server) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	return s.prepare(exec.CommandContext(ctx, filepath.Join(s.bin, name), append([]string{"-D", "data"}, args...)...))
}

// prepare has cmd run in the server's folder, as its owner.
func (s *Server) prepare(cmd *exec.Cmd) *exec.Cmd {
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
// SIGQUIT ends every backend at once, with nothing flushed. SIGKILL would leave them running for a while.
func (s *Server) Kill() { s.end(syscall.SIGQUIT) }

// Restart kills the server if it runs, and returns once it has recovered its data, at the same address.
func (s *Server) Restart(ctx context.Context) error {
	s.Kill()
	cmd := s.command(context.WithoutCancel(ctx), "postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "", "-N", "300")
	return s.start(ctx, cmd, filepath.Join(s.dir, "log"), "ready to accept connections")
}
