package vet

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/cmd/nijn/internal/cli/clitest"
	"github.com/nijn/nijn/cmd/nijn/internal/vet/testdata/configured"
	"github.com/nijn/nijn/cmd/nijn/internal/vet/testdata/mistakes"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// vetAsWanted checks that the findings are on the lines with a "want" comment, and on no other.
func vetAsWanted(t *testing.T, dir string) (found []finding) {
	t.Helper()
	out := clitest.Run(t, Commands, "vet", "--json", dir).Expect(t, cli.ExitFailure, `"line"`).Out
	if err := json.Unmarshal([]byte(out), &found); err != nil {
		t.Fatal(err)
	}
	rest := slices.Clone(found)
	for _, file := range must(filepath.Glob(dir + "/*.go")) {
		for n, line := range strings.Split(string(must(os.ReadFile(file))), "\n") {
			_, want, ok := strings.Cut(line, "// want ")
			if !ok {
				continue
			}
			i := slices.IndexFunc(rest, func(f finding) bool {
				return filepath.Base(f.File) == filepath.Base(file) && f.Line == n+1 && strings.Contains(f.Message, want)
			})
			if i < 0 {
				t.Errorf("%s:%d: no finding with %q", file, n+1, want)
				continue
			}
			rest = slices.Delete(rest, i, i+1)
		}
	}
	for _, f := range rest {
		t.Errorf("unwanted finding: %v", f)
	}
	return found
}

func TestSameWordsAsTheHost(t *testing.T) {
	_, found := routes.Describe(mistakes.Listeners, routes.Options{})
	for _, m := range mistakes.Messages {
		_, wrong := codec.New(bus.Settings{}).Inspect(shape.Of(reflect.TypeOf(m)))
		found.Add(wrong...)
	}
	var host, analyzer []string
	for _, m := range found {
		host = append(host, m.String())
	}
	for _, f := range vetAsWanted(t, "./testdata/mistakes") {
		analyzer = append(analyzer, f.Message)
	}
	slices.Sort(host)
	slices.Sort(analyzer)
	if !slices.Equal(host, analyzer) {
		t.Errorf("the host says:\n%s\n\nthe analyzer says:\n%s", strings.Join(host, "\n"), strings.Join(analyzer, "\n"))
	}
}

func TestSilentOnWhatABuilderCanMend(t *testing.T) {
	defs := []listener.Definition{listener.Of[configured.Audit]()}
	if _, found := routes.Describe(defs, routes.Options{}); len(found) != 4 {
		t.Errorf("with nothing declared, got %v\nwant 4 mistakes", found)
	}
	if _, found := routes.Describe(defs, routes.Options{Declared: routes.Declared{
		Exchanges: []routes.DeclaredExchange{{Exchange: bus.Exchange{Name: "shop"}}},
		Queues:    []routes.DeclaredQueue{{Name: "audit", Settings: map[string]string{"kind": "stream"}, Bindings: []bus.Binding{{Pattern: "#"}}}},
		Handlers:  []routes.DeclaredHandler{{Name: "Audit.On", Settings: map[string]string{"step": "1"}}},
	}}); len(found) > 0 {
		t.Errorf("with declarations, got %v", found)
	}
	clitest.Run(t, Commands, "vet", "./testdata/configured", "./testdata/caller").Expect(t, cli.ExitOK)
}

func TestMissingSends(t *testing.T) { vetAsWanted(t, "./testdata/sends") }

func TestExamplesAreClean(t *testing.T) {
	clitest.Run(t, Commands, "vet", "../../../../examples/...").Expect(t, cli.ExitOK)
}

func TestMissingPackageFails(t *testing.T) {
	clitest.Run(t, Commands, "vet", "./testdata/absent").Expect(t, cli.ExitFailure, "absent")
}

func TestGoVetReportsAndFixes(t *testing.T) {
	tool := filepath.Join(t.TempDir(), "nijn")
	run := func(args ...string) (string, error) {
		out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
		return string(out), err
	}
	if out, err := run("build", "-o", tool, "../.."); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	// The copy has to be inside the module, to import what the original does.
	dir := "./" + must(os.MkdirTemp("testdata", "fixed")) //nolint:usetesting // see above
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := os.CopyFS(dir, os.DirFS("testdata/sends")); err != nil {
		t.Fatal(err)
	}
	if out, err := run("vet", "-vettool="+tool, dir); err == nil || strings.Count(out, "has no Sends marker") != 3 {
		t.Fatalf("before the fix: error = %v, want 3 findings in:\n%s", err, out)
	}
	for _, args := range [][]string{{"-fix", dir}, {dir}} {
		if out, err := run(append([]string{"vet", "-vettool=" + tool}, args...)...); err != nil {
			t.Fatalf("go vet %v: %v\n%s", args, err, out)
		}
	}
}
