package contracts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nijn/nijn/cmd/nijn/internal/cli"
)

const root = "../../../../"

func nijn(t *testing.T, code int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	if got := cli.Run(t.Context(), args, strings.NewReader(""), &out, &errOut, Commands); got != code {
		t.Fatalf("nijn %q ended with %d, want %d\n%s%s", args, got, code, &out, &errOut)
	}
	return out.String(), errOut.String()
}

func TestTheExamplesAgreeAndTheManualDrawsThem(t *testing.T) {
	var files []string
	for _, example := range [][2]string{{"shop", "billing/shop"}, {"billing", "billing/service"}} {
		text, _ := nijn(t, 0, "describe", "--name", example[0], root+"examples/"+example[1])
		file := filepath.Join(t.TempDir(), "service.json")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	nijn(t, 0, "check", files[0], files[1])
	nijn(t, 0, "check", files[1], "--against", files[1])
	nijn(t, 2, "check", files[1], "--against", files[0])
	if out, _ := nijn(t, 1, "check", "--json", files[0]); !strings.Contains(out, `"Kind": "unserved"`) {
		t.Errorf("the shop alone gives %s, want an unserved command", out)
	}
	drawn, _ := nijn(t, 0, "map", files[0], files[1])
	if manual, err := os.ReadFile(root + "docs/contracts.md"); err != nil || !strings.Contains(string(manual), "```mermaid\n"+drawn+"```") {
		t.Errorf("docs/contracts.md lacks this map (%v):\n%s", err, drawn)
	}
}

func TestDescribeRefusesWhatIsNoService(t *testing.T) {
	for pkg, want := range map[string]string{"bus": "not a main package", "examples/billing/...": "not one package", "nowhere": "go list"} {
		if _, complaint := nijn(t, 1, "describe", root+pkg); !strings.Contains(complaint, want) {
			t.Errorf("describe %s says %q, want %q", pkg, complaint, want)
		}
	}
}
