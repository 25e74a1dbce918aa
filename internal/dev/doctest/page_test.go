package doctest

import (
	"bytes"
	"io/fs"
	"os"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const root = "../../.."

// page is a parsed Markdown file.
type page struct {
	path   string // from the repository's root
	source []byte
	tree   ast.Node
}

func parsePage(path string, source []byte) page {
	parser := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
	return page{path, source, parser.Parse(text.NewReader(source))}
}

// manual returns the README, the changelog and the docs.
func manual(t *testing.T) (pages []page) {
	t.Helper()
	repo := os.DirFS(root)
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := fs.Glob(repo, pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			source, err := fs.ReadFile(repo, path)
			if err != nil {
				t.Fatal(err)
			}
			pages = append(pages, parsePage(path, source))
		}
	}
	return pages
}

// all returns the nodes of type N from n down, in order.
func all[N ast.Node](n ast.Node) (found []N) {
	if match, ok := n.(N); ok {
		found = append(found, match)
	}
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		found = append(found, all[N](child)...)
	}
	return found
}

// line returns the number of the line that holds an offset.
func (p page) line(offset int) int { return 1 + bytes.Count(p.source[:offset], []byte("\n")) }

// words returns a node's text without its markup.
func (p page) words(n ast.Node) string {
	var words []byte
	for _, part := range all[*ast.Text](n) {
		words = append(words, part.Value(p.source)...)
	}
	return string(words)
}
