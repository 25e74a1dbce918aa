package doctest

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark/ast"
)

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// anchors names the page's headings as GitHub does.
func (p page) anchors() (anchors []string) {
	seen := map[string]int{}
	for _, heading := range all[*ast.Heading](p.tree) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(p.words(heading)), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		anchors = append(anchors, name)
	}
	return anchors
}

func (p page) follow(repo fs.FS, destination string) error {
	to, err := url.Parse(destination)
	if err != nil || to.IsAbs() {
		return err
	}
	target := p.path
	if to.Path != "" {
		target = path.Join(path.Dir(p.path), to.Path)
	}
	if to.Fragment == "" {
		_, err := fs.Stat(repo, target)
		return err
	}
	source, err := fs.ReadFile(repo, target)
	if err == nil && !slices.Contains(parsePage(target, source).anchors(), to.Fragment) {
		return fmt.Errorf("%s has no heading #%s", target, to.Fragment)
	}
	return err
}

func (p page) brokenLinks(repo fs.FS) (faults []string) {
	for _, link := range all[*ast.Link](p.tree) {
		if err := p.follow(repo, string(link.Destination)); err != nil {
			faults = append(faults, fmt.Sprintf("%s:%d: %v", p.path, p.line(link.Pos()), err))
		}
	}
	return faults
}

func TestLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		for _, fault := range p.brokenLinks(os.DirFS(root)) {
			t.Error(fault)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	source := []byte("# The `x` tag, again\n\n[a](#the-x-tag-again) [b](../go.mod) [c](https://example.com) `f[T](x)`\n\n" +
		"[d](gone.md)\n\n| e |\n|---|\n| [e](a.md#gone) |\n")
	got := parsePage("docs/a.md", source).brokenLinks(fstest.MapFS{"docs/a.md": {Data: source}, "go.mod": {}})
	want := []string{"docs/a.md:5: open docs/gone.md: file does not exist", "docs/a.md:9: docs/a.md has no heading #gone"}
	if !slices.Equal(got, want) {
		t.Errorf("broken links = %q, want %q", got, want)
	}
}
