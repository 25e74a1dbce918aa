package description

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFF{\"Version\":1,\"Name\":\"a\"}\r\n": "",
		`{"Version":2,"Name":[]}`:                  "update the tool",
		`{}`:                                       "lacks Version or Name",
		``:                                         "not a description",
	} {
		path := filepath.Join(t.TempDir(), "a.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("Read(%q) error = %v, want %q", text, err, want)
		}
	}
}
