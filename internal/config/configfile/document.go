package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits count what an alias stands for each time that it is used.
const (
	deepest    = 16
	mostValues = 20_000
	mostText   = 4 * largestFile
)

const quoteFix = "put the value in single quotes"

// document returns the file's one document, or nil if it has none that is fit to read.
func (r *reader) document(text []byte) *yaml.Node {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(respellJSON(text))); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			if root == nil || !r.withinLimits(root, 1, new(size)) {
				return nil
			}
			return root
		case err != nil:
			r.syntax(err)
			return nil
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			r.add(doc.Line, "a second document starts here", "remove the --- line, and keep each key once")
			return nil
		default:
			root = doc.Content[0]
		}
	}
}

var parserError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

// syntax passes on the parser's fixed phrases. Only its message about an
// anchor quotes the file, and that may be a password that starts with a star.
func (r *reader) syntax(err error) {
	const invalid = "the file is not valid YAML or JSON"
	match := parserError.FindStringSubmatch(err.Error())
	if match == nil || strings.Contains(match[0], "anchor") {
		r.add(0, invalid+": a value starts with *, and no anchor has its name", quoteFix)
		return
	}
	cause := invalid + ": " + match[2]
	if strings.Contains(cause, "UTF-") || strings.Contains(cause, "Unicode character") || strings.Contains(cause, "control characters") {
		r.add(0, cause, "save it as UTF-8, with no control characters")
		return
	}
	line, _ := strconv.Atoi(match[1]) // the parser leaves out the first line's number
	r.add(max(line, 1), cause, "from this line on, check that indents are spaces, that a plain blank follows each colon, "+
		"that comments start with #, and that a value with a colon or a leading sign is in quotes")
}

type size struct{ values, text int }

// withinLimits makes the tree safe to walk: a loop of aliases counts as too deep.
func (r *reader) withinLimits(n *yaml.Node, depth int, seen *size) bool {
	line := n.Line
	n = resolve(n)
	seen.values++
	seen.text += len(n.Value)
	switch {
	case depth > deepest:
		r.add(line, fmt.Sprintf("the file is nested more than %d deep", deepest), "remove the nesting, or the alias that refers to itself")
		return false
	case seen.values > mostValues || seen.text > mostText:
		r.add(line, fmt.Sprintf("with its aliases written out, the file has over %d keys and values, or %d bytes", mostValues, mostText), "make it smaller")
		return false
	}
	for _, child := range n.Content {
		if !r.withinLimits(child, depth+1, seen) {
			return false
		}
	}
	return true
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n == nil || n.Kind == yaml.ScalarNode && n.Tag == "!!null" }
