package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/nijn/nijn/internal/dev/install"
)

var bouncerProgram = install.Program{
	Name: "PgBouncer", Command: "pgbouncer", Variable: "PGTEST_BOUNCER",
	Download:      "https://www.pgbouncer.org/install.html",
	DebianPackage: "pgbouncer", DebianPath: "/usr/sbin/pgbouncer",
	DebianUnits: []string{"pgbouncer.service"},
}

const bouncerConfig = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
max_client_conn = 500
server_idle_timeout = 2
log_connections = 0
log_disconnections = 0
`

// Bouncer is a PgBouncer in transaction mode, in front of a server.
type Bouncer struct {
	daemon
	port int
}

// StartBouncer returns once it accepts connections. The caller stops it, before the server.
func (s *Server) StartBouncer(ctx context.Context) (*Bouncer, error) {
	path, err := bouncerProgram.Find(ctx)
	if err != nil {
		return nil, err
	}
	b := &Bouncer{}
	err = onFreePort(func(port int) error {
		b.port = port
		config := fmt.Sprintf("bouncer-%d.ini", port)
		if err := errors.Join(
			os.WriteFile(filepath.Join(s.dir, config), fmt.Appendf(nil, bouncerConfig, s.port, port), 0o644),
			os.WriteFile(filepath.Join(s.dir, "users"), fmt.Appendf(nil, "%q %q\n", "postgres", s.password), 0o644),
		); err != nil {
			return err
		}
		return b.start(ctx, s.prepare(exec.Command(path, config)), filepath.Join(s.dir, config+".log"), "process up")
	})
	if err != nil {
		b.Stop()
		return nil, fmt.Errorf("start PgBouncer: %w", err)
	}
	return b, nil
}

// Stop returns once it has ended.
func (b *Bouncer) Stop() { b.end(os.Kill) }

// To turns a URL of the server into one that leads through b. It has pgx prepare
// no statements, since PgBouncer keeps none before version 1.21.
func (b *Bouncer) To(serverURL string) string {
	u, _ := url.Parse(serverURL) // the server has made it
	u.Host = fmt.Sprint("127.0.0.1:", b.port)
	return u.String() + "&default_query_exec_mode=exec"
}
