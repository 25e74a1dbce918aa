package rabbittest

import (
	"context"
	"os/exec"

	"github.com/nijn/nijn/internal/dev/install"
)

const serverVariable = "RABBITTEST_SERVER"

var program = install.Program{
	Name: "RabbitMQ", Command: "rabbitmq-server", Variable: serverVariable,
	Download:     "https://www.rabbitmq.com/docs/download",
	CondaPackage: "rabbitmq-server", CondaPath: "lib/rabbitmq/sbin/rabbitmq-server",
	DebianPackage: "rabbitmq-server", DebianPath: "/usr/lib/rabbitmq/bin/rabbitmq-server",
	DebianUnits: []string{"rabbitmq-server.service", "epmd.socket", "epmd.service"},
}

// findServer returns the path of a rabbitmq-server script, installing one if needed.
func findServer(ctx context.Context) (string, error) {
	path, err := program.Find(ctx)
	// Debian's wrapper switches to the rabbitmq user and to the system's data.
	if path == "/usr/sbin/rabbitmq-server" || path == "/sbin/rabbitmq-server" {
		if direct, err := exec.LookPath(program.DebianPath); err == nil {
			return direct, nil
		}
	}
	return path, err
}
