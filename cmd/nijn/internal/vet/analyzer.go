// Package vet reports, from source, the mistakes that a host reports at start,
// and the messages that a service sends without a Sends marker.
//
// Start with [Analyzer]. The host's rules are not repeated here: this package
// finds the types, shows them to those rules, and finds the line for each mistake.
package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/routes"
)

const (
	listenerPath  = "github.com/nijn/nijn/listener"
	publisherPath = "github.com/nijn/nijn/publisher"
)

// Analyzer checks one package's listeners and messages.
var Analyzer = &analysis.Analyzer{
	Name: "nijn",
	Doc:  "report mistakes in the tags, patterns and signatures of nijn listeners and messages, and missing Sends markers",
	Run:  run,
}

// use is a type, and where the package declares or names it.
type use struct {
	typ         shape.Type
	pos         token.Pos
	constructed bool
}

// check is one run over one package.
type check struct {
	*analysis.Pass
	universe
	structs, registered, sent []use
	reported                  map[mistake.Mistake][]token.Pos
}

func run(pass *analysis.Pass) (any, error) {
	c := &check{Pass: pass, reported: map[mistake.Mistake][]token.Pos{}}
	for _, file := range pass.Files {
		ast.Inspect(file, c.visit)
	}
	for _, s := range c.structs {
		// A struct that only embeds messages may never be meant as one.
		if slices.ContainsFunc(s.typ.Fields(), isEmbed) {
			c.checkMessage(s)
		}
	}
	for _, s := range c.sent {
		c.checkMessage(s)
	}
	listeners := c.listeners()
	for _, l := range listeners {
		c.report(l, routes.Inspect(l.typ, l.constructed))
	}
	c.checkSends(listeners)
	return nil, nil
}

func isEmbed(f shape.Field) bool {
	return f.Anonymous && contract.Deref(f.Type).PkgPath() == publisherPath
}

func (c *check) checkMessage(u use) {
	if contract.Embeds(u.typ) {
		_, found := codec.New(bus.Settings{}).Inspect(u.typ)
		c.report(u, found)
	}
}

func (c *check) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.FuncDecl:
		// What generic code means depends on its type arguments.
		fn, ok := c.TypesInfo.Defs[n.Name].(*types.Func)
		return ok && fn.Signature().TypeParams().Len()+fn.Signature().RecvTypeParams().Len() == 0
	case *ast.TypeSpec:
		if obj := c.TypesInfo.Defs[n.Name]; obj != nil && n.TypeParams == nil && !n.Assign.IsValid() {
			if t := c.of(obj.Type()); t.Kind() == reflect.Struct {
				// It may get a constructor in another package.
				c.structs = append(c.structs, use{t, n.Pos(), true})
			}
		}
	case *ast.CallExpr:
		c.visitCall(n)
	}
	return true
}

func (c *check) visitCall(call *ast.CallExpr) {
	fn := typeutil.StaticCallee(c.TypesInfo, call)
	if fn == nil || fn.Pkg() == nil {
		return
	}
	switch fn.Pkg().Path() + "." + fn.Name() {
	case listenerPath + ".Of", listenerPath + ".Register":
		if index, ok := ast.Unparen(call.Fun).(*ast.IndexExpr); ok {
			c.registered = append(c.registered, use{typ: contract.Deref(c.of(c.TypesInfo.TypeOf(index.Index))), pos: call.Pos()})
		}
	case listenerPath + ".OfFunc", listenerPath + ".RegisterFunc":
		c.visitConstructor(call.Args[0])
	case publisherPath + ".Publish", publisherPath + ".Send", publisherPath + ".SendFunc":
		for _, arg := range call.Args {
			if t := contract.Deref(c.of(c.TypesInfo.TypeOf(arg))); contract.Embeds(t) {
				c.sent = append(c.sent, use{typ: t, pos: arg.Pos()})
			}
		}
	}
}

func (c *check) visitConstructor(arg ast.Expr) {
	var fn shape.Type
	if value := c.TypesInfo.Types[arg]; !value.IsNil() {
		if fn = c.of(value.Type); fn.Kind() == reflect.Interface {
			return // only the host sees what it holds
		}
	}
	t, found := routes.InspectConstructor(fn)
	for _, m := range found {
		c.Report(analysis.Diagnostic{Pos: arg.Pos(), Message: m.String()})
	}
	if t != nil {
		c.registered = append(c.registered, use{t, arg.Pos(), len(found) == 0})
	}
}

// listeners are the types that the package registers, and those that another
// package may: a struct that marks a message, and is no part of a larger one.
func (c *check) listeners() []use {
	skip := map[shape.Type]bool{}
	for _, r := range c.registered {
		skip[r.typ] = true
	}
	for _, s := range c.structs {
		for _, f := range s.typ.Fields() {
			if f.Anonymous {
				skip[contract.Deref(f.Type)] = true
			}
		}
	}
	listeners := slices.Clone(c.registered)
	for _, s := range c.structs {
		if marks, _ := routes.Marks(s.typ); len(marks) > 0 && !skip[s.typ] {
			listeners = append(listeners, s)
		}
	}
	return listeners
}
