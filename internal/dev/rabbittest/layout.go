package rabbittest

import (
	"cmp"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// layout says where a node lives. Its JSON form lets another process use the node.
type layout struct {
	Server string // the rabbitmq-server script
	Dir    string
	Name   string `json:",omitempty"` // set only in a cluster

	AMQP, Management, Distribution, EPMD int
}

func newLayout(server string, amqpPort int) (layout, error) {
	l := layout{Server: server, AMQP: amqpPort}
	for _, port := range []*int{&l.AMQP, &l.Management, &l.Distribution, &l.EPMD} {
		held, err := reserve(*port)
		if err != nil {
			return layout{}, err
		}
		defer held.Close() // held until all four are picked, so that they differ
		*port = held.Addr().(*net.TCPAddr).Port
	}
	var err error
	l.Dir, err = os.MkdirTemp("", "rabbittest-")
	return l, err
}

// reserve listens on port, or on a free one if port is zero.
func reserve(port int) (net.Listener, error) {
	if port != 0 {
		l, err := net.Listen("tcp", loopback(port))
		if err != nil {
			return nil, fmt.Errorf("cannot use port %d; pick another, or 0 for a free one: %w", port, err)
		}
		return l, nil
	}
	// Stay below the range the kernel hands out. Any outgoing connection could
	// take one of those while the broker boots or is down for a restart.
	var err error
	for range 100 {
		var l net.Listener
		if l, err = net.Listen("tcp", loopback(10000+mathrand.IntN(22000))); err == nil {
			return l, nil
		}
	}
	return nil, fmt.Errorf("find a free loopback port: %w", err)
}

func (l layout) writeFiles(extraConfig, cookie string) error {
	config := fmt.Sprintf(`listeners.tcp.default = %s
management.tcp.ip = 127.0.0.1
management.tcp.port = %d
management_agent.disable_metrics_collector = true
disk_free_limit.absolute = 10MB
log.console = true
log.file = false
%s
`, loopback(l.AMQP), l.Management, extraConfig)
	for name, text := range map[string]string{
		"rabbitmq.conf":   config,
		"enabled_plugins": "[rabbitmq_management].\n",
		".erlang.cookie":  cookie,
	} {
		if err := os.WriteFile(filepath.Join(l.Dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (l layout) nodeName() string { return cmp.Or(l.Name, "rabbit") + "@localhost" }

// environ is the environment of the node's programs. The user's own RabbitMQ
// and Erlang settings are dropped: they could point at real data.
func (l layout) environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "RABBITMQ_") || strings.HasPrefix(entry, "ERL_")
	})
	return append(env,
		"HOME="+l.Dir, // where Erlang reads the cookie
		"PATH="+strings.Join(append(l.erlangDirs(), os.Getenv("PATH")), string(os.PathListSeparator)),
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT="+strconv.Itoa(l.EPMD),
		// Idle schedulers spin by default, which starves the tests of CPU.
		"ERL_AFLAGS=+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_NODENAME="+l.nodeName(),
		"RABBITMQ_DIST_PORT="+strconv.Itoa(l.Distribution),
		"RABBITMQ_CONF_ENV_FILE="+filepath.Join(l.Dir, "rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE="+filepath.Join(l.Dir, "rabbitmq.conf"),
		"RABBITMQ_CONFIG_FILES="+filepath.Join(l.Dir, "conf.d"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+filepath.Join(l.Dir, "advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(l.Dir, "enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+filepath.Join(l.Dir, "data"),
		"RABBITMQ_LOG_BASE="+filepath.Join(l.Dir, "log"),
		// This makes the script exec the VM instead of forking it, so signals
		// sent to our child reach the broker itself.
		"RABBITMQ_ALLOW_INPUT=true",
		// A scheduler that is bound to a busy core cannot move to a free one.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput +stbt u",
	)
}

// erlangDirs lists where a conda prefix keeps the Erlang that belongs to its
// RabbitMQ, seen from bin and from lib/rabbitmq/sbin.
func (l layout) erlangDirs() []string {
	dir := filepath.Dir(l.Server)
	return []string{dir, filepath.Join(dir, "..", "..", "..", "bin")}
}

func (l layout) findEPMD() (string, error) {
	for _, dir := range append(l.erlangDirs(), "") {
		if path, err := exec.LookPath(filepath.Join(dir, "epmd")); err == nil {
			return path, nil
		}
	}
	return "", errors.New("epmd is neither beside " + l.Server + " nor on PATH; add Erlang's bin directory to PATH")
}
