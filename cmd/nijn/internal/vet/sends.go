package vet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/routes"
)

// checkSends reports the first call that sends each message that has no Sends marker.
func (c *check) checkSends(listeners []use) {
	var homes []*types.TypeName
	marked := map[shape.Type]bool{}
	for _, l := range listeners {
		if named, ok := source(l.typ).(*types.Named); ok && c.local(named.Obj()).IsValid() && !c.inTest(named.Obj().Pos()) {
			homes = append(homes, named.Obj())
		}
	}
	for _, s := range slices.Concat(listeners, c.structs) {
		if _, sent := routes.Marks(s.typ); !c.inTest(s.pos) {
			for _, t := range sent {
				marked[t] = true
			}
		}
	}
	for _, s := range c.sent {
		if len(homes) == 0 || marked[s.typ] || c.inTest(s.pos) {
			continue
		}
		marked[s.typ] = true
		home := c.homeFor(s.pos, homes)
		m := mistake.Mistake{
			Where: contract.ShortName(s.typ),
			Cause: "it is sent here but has no Sends marker, so the service's description lacks it",
			Fix:   fmt.Sprintf("add the field _ listener.Sends[%s] to %s", types.TypeString(source(s.typ), c.qualify), home.Name()),
		}
		d := analysis.Diagnostic{Pos: s.pos, Message: m.String()}
		if edits := c.addMarker(home, source(s.typ)); edits != nil {
			d.SuggestedFixes = []analysis.SuggestedFix{{Message: m.Fix, TextEdits: edits}}
		}
		c.Report(d)
	}
}

func (c *check) qualify(p *types.Package) string {
	if p == c.Pkg {
		return ""
	}
	return p.Name()
}

func (c *check) inTest(pos token.Pos) bool {
	return strings.HasSuffix(c.Fset.File(pos).Name(), "_test.go")
}

func (c *check) fileOf(pos token.Pos) *ast.File {
	return c.Files[slices.IndexFunc(c.Files, func(f *ast.File) bool { return f.FileStart <= pos && pos < f.FileEnd })]
}

// homeFor prefers the listener in whose method the call is.
func (c *check) homeFor(call token.Pos, homes []*types.TypeName) *types.TypeName {
	for _, home := range homes {
		for m := range home.Type().(*types.Named).Methods() {
			if m.Scope() != nil && m.Scope().Contains(call) {
				return home
			}
		}
	}
	return homes[0]
}

// addMarker adds the field and the imports that it needs. It returns nil if
// the listener's declaration has no field list or cannot name the message.
func (c *check) addMarker(home *types.TypeName, message types.Type) (edits []analysis.TextEdit) {
	file := c.fileOf(home.Pos())
	var body *ast.StructType
	for n := range ast.Preorder(file) {
		if spec, ok := n.(*ast.TypeSpec); ok && spec.Name.Pos() == home.Pos() {
			body, _ = spec.Type.(*ast.StructType)
		}
	}
	named, ok := message.(*types.Named)
	if body == nil || len(file.Imports) == 0 || !ok || !c.canName(named.Obj()) {
		return nil
	}
	nameIn := func(p *types.Package) string {
		for _, spec := range file.Imports {
			if name := c.TypesInfo.PkgNameOf(spec); name != nil && name.Imported().Path() == p.Path() && name.Name() != "_" {
				return strings.TrimPrefix(name.Name(), ".")
			}
		}
		if p != c.Pkg {
			edits = append(edits, addImport(file, p.Path()))
		}
		return c.qualify(p)
	}
	marker := strings.TrimPrefix(nameIn(types.NewPackage(listenerPath, "listener"))+".Sends", ".")
	field := fmt.Sprintf("\n\t_ %s[%s]", marker, types.TypeString(message, nameIn))
	if c.Fset.Position(body.Fields.Opening).Line == c.Fset.Position(body.Fields.Closing).Line {
		field += "\n"
	}
	return append(edits, insert(body.Fields.Opening+1, field))
}

func (c *check) canName(t *types.TypeName) bool {
	return t.Pkg().Scope().Lookup(t.Name()) == t && (t.Exported() || t.Pkg() == c.Pkg)
}

func addImport(file *ast.File, path string) analysis.TextEdit {
	first := file.Decls[0].(*ast.GenDecl) // imports come first
	if first.Rparen.IsValid() {
		return insert(first.Rparen, "\t"+strconv.Quote(path)+"\n")
	}
	return insert(first.End(), "\nimport "+strconv.Quote(path))
}

func insert(pos token.Pos, text string) analysis.TextEdit {
	return analysis.TextEdit{Pos: pos, End: pos, NewText: []byte(text)}
}
