package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/install"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

const printed = `event:   InvoiceSent for order 7, to Zoë
event:   InvoiceSent for order 8, to a guest
command: the tax is 635 cents
error:   tax.UnknownZip with zip 0 (calculate: unknown zip code 0)
`

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	hosttest.Must(t, err)
	return string(text)
}

func TestNodePeer(t *testing.T) {
	node, modules, err := install.NodeModules(t.Context(), ".")
	hosttest.Must(t, err)
	// Node looks for packages beside the script, so that is copied out of the checkout.
	dir := t.TempDir()
	script := filepath.Join(dir, "peer.mjs")
	hosttest.Must(t, os.WriteFile(script, []byte(read(t, "peer.js")), 0o600))
	hosttest.Must(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))

	url := rabbittest.URL(t)
	h, err := builder().WithURL(url).WithLogger(hosttest.NewLog(t).Logger).Start()
	hosttest.Must(t, err)
	defer func() { hosttest.Must(t, h.Close()) }()

	peer := proctest.Start(t, node, []string{"NIJN_URL=" + url, "NODE_NO_WARNINGS=1"}, script)
	if code := peer.Wait(); code != 0 || peer.Output() != printed {
		t.Errorf("exit code %d, output:\n%s\nwant 0, and:\n%s", code, peer.Output(), printed)
	}
}

var sample = regexp.MustCompile("(?ms)^```(js|go|text)\n(.*?)^```$")

func TestTheManualShowsThisCode(t *testing.T) {
	sources := map[string]string{"js": read(t, "peer.js"), "go": read(t, "main.go"), "text": printed}
	shown := map[string]bool{}
	for _, block := range sample.FindAllStringSubmatch(read(t, "../../docs/other-languages.md"), -1) {
		language, code := block[1], block[2]
		if shown[language] = true; !strings.Contains(sources[language], code) {
			t.Errorf("this %s sample is not in the example:\n%s", language, code)
		}
	}
	hosttest.Equal(t, "the kinds of sample", len(shown), len(sources))
}

// An address there would send everyone to the mirror of whoever last changed the file.
func TestTheLockFileNamesNoRegistry(t *testing.T) {
	if strings.Contains(read(t, "package-lock.json"), `"resolved"`) {
		t.Error("package-lock.json holds addresses; run npm install --package-lock-only in this folder, whose .npmrc leaves them out")
	}
}
