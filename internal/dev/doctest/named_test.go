package doctest

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"
)

var (
	testName = regexp.MustCompile(`^Test[A-Z]\w*$`)
	testFunc = regexp.MustCompile(`(?m)^func (Test\w+)\(`)
)

func TestGuaranteesNameRealTests(t *testing.T) {
	repo, exists := os.DirFS(root), map[string]bool{}
	err := fs.WalkDir(repo, ".", func(path string, entry fs.DirEntry, err error) error {
		if path == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(repo, path)
		for _, match := range testFunc.FindAllSubmatch(source, -1) {
			exists[string(match[1])] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	const path = "docs/guarantees.md"
	source, err := fs.ReadFile(repo, path)
	if err != nil {
		t.Fatal(err)
	}
	p, named := parsePage(path, source), 0
	for _, span := range all[*ast.CodeSpan](p.tree) {
		if name := p.words(span); testName.MatchString(name) {
			named++
			if !exists[name] {
				t.Errorf("%s:%d: there is no test %s", path, p.line(span.Pos()), name)
			}
		}
	}
	if named == 0 {
		t.Errorf("%s names no test", path)
	}
}
