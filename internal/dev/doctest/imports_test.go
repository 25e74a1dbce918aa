package doctest

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// rooms are the rows of the table in architecture.md, from the top. A package
// is in the room that has the longest prefix of its path.
var rooms = [][]string{
	{"internal/dev"},
	{"cmd/nijn", "examples"},
	{"host/hostbuilder"},
	{"host/outbox", "host/telemetry", "bus/redisreply"},
	{"host", "internal/blueprint"},
	{"internal/intake"},
	{"internal/dispatch"},
	{"internal/store"},
	{"testbus", "bus/rabbitmq", "bus/minornijn", "internal/driver"},
	{"publisher", "listener", "exceptions", "bus/protobuf"},
	{"bus/bustest", "internal/model", "internal/config", "internal/codec", "internal/delivery", "internal/envelope",
		"internal/mistake", "internal/sidequeue", "internal/topic", "internal/wait"},
	{"bus"},
}

const modulePath = "github.com/nijn/nijn/"

// roomOf returns the row, from the top. It is -1 for a package that has none.
func roomOf(pkg string) int {
	row, entry := -1, ""
	for i, entries := range rooms {
		for _, e := range entries {
			if (pkg == e || strings.HasPrefix(pkg, e+"/")) && len(e) > len(entry) {
				row, entry = i, e
			}
		}
	}
	return row
}

// productImports gives a field of go list for each package. Tests are left out.
func productImports(t *testing.T, field string) map[string][]string {
	list := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join ."+field+` " "}}`, "./...")
	list.Dir = root
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		imports[strings.TrimPrefix(paths[0], modulePath)] = paths[1:]
	}
	return imports
}

func TestImportsPointDown(t *testing.T) {
	for pkg, imports := range productImports(t, "Imports") {
		row := roomOf(pkg)
		if row < 0 {
			t.Errorf("%s is in no room; add it here and to docs/architecture.md", pkg)
		}
		for _, path := range imports {
			if imported, own := strings.CutPrefix(path, modulePath); own {
				if roomOf(imported) < row {
					t.Errorf("%s imports %s, which is above it", pkg, imported)
				}
			}
		}
	}
}

func TestAServiceLinksNoAddOnThatItDoesNotUse(t *testing.T) {
	linked := productImports(t, "Deps")["host/hostbuilder"]
	if !slices.Contains(linked, modulePath+"host") {
		t.Fatalf("hostbuilder links %q, want the host among them", linked)
	}
	for _, path := range linked {
		for _, addOn := range []string{"jackc/pgx", "redis", "opentelemetry", "rabbit/admin", "sqlite", "internal/store", "protobuf"} {
			if strings.Contains(path, addOn) {
				t.Errorf("hostbuilder links %s", path)
			}
		}
	}
}
