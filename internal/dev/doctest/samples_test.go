package doctest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
)

// imports are the packages that a sample can use, by name or by import.
var imports = strings.Fields(`
	context database/sql errors fmt log log/slog net/http os testing time
	go.uber.org/fx github.com/jackc/pgx/v5 github.com/jackc/pgx/v5/pgxpool github.com/redis/go-redis/v9
	./bus ./bus/minornijn ./bus/redisreply ./exceptions ./listener ./publisher ./testbus
	./host ./host/hostbuilder ./host/outbox ./host/outbox/outboxtest ./host/telemetry ./internal/dev/shoppb`)

// compiler type-checks samples against packages that are loaded once.
type compiler struct {
	files    *token.FileSet
	packages map[string]*types.Package // by path
	prelude  map[string]types.Object
}

var load = sync.OnceValues(func() (*compiler, error) {
	c := &compiler{token.NewFileSet(), map[string]*types.Package{}, map[string]types.Object{}}
	mode := packages.NeedName | packages.NeedFiles | packages.NeedTypes
	config := &packages.Config{Dir: root, Fset: c.files, Mode: mode}
	// Built as the tests are, the packages need not be compiled again.
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		config.BuildFlags = []string{"-race"}
	}
	loaded, err := packages.Load(config, imports...)
	for _, p := range loaded {
		for _, fault := range p.Errors {
			err = errors.Join(err, fault)
		}
		// go test caches a result until a file that the test itself looked at changes.
		for _, file := range p.GoFiles {
			_, statErr := os.Stat(file)
			err = errors.Join(err, statErr)
		}
		c.packages[p.PkgPath] = p.Types
	}
	if err != nil {
		return nil, err
	}
	file, err := parser.ParseFile(c.files, "testdata/prelude/prelude.go", nil, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	prelude, err := (&types.Config{Importer: c}).Check("prelude", c.files, []*ast.File{file}, nil)
	remember(c.prelude, prelude)
	return c, err
})

func remember(known map[string]types.Object, p *types.Package) {
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		if _, imported := object.(*types.PkgName); !imported {
			known[name] = object
		}
	}
}

// Import serves the prelude, and a sample that has imports of its own.
func (c *compiler) Import(path string) (*types.Package, error) {
	if p := c.packages[path]; p != nil {
		return p, nil
	}
	return nil, errors.New("add it to the imports in internal/dev/doctest")
}

// check returns the faults in a page's samples. Each sees what those before it declared.
func (c *compiler) check(p page) (faults []error) {
	known := maps.Clone(c.prelude)
	for _, s := range p.samples() {
		file, err := parser.ParseFile(c.files, "", s.file(), parser.SkipObjectResolution)
		if err != nil {
			faults = append(faults, err)
			continue
		}
		pkg, statements := c.surroundings(file, known), file.Decls[len(file.Decls)-1]
		config := types.Config{Importer: c, Error: func(err error) {
			// A fragment ends before its results are used.
			fault, _ := errors.AsType[types.Error](err)
			if fault.Pos < statements.Pos() || !strings.Contains(fault.Msg, "declared and not used") {
				faults = append(faults, err)
			}
		}}
		_ = types.NewChecker(&config, c.files, pkg, nil).Files([]*ast.File{file}) // config.Error has had them all
		remember(known, pkg)
	}
	return faults
}

// surroundings returns a package that holds the imports and the known names,
// but for those that the file declares itself.
func (c *compiler) surroundings(file *ast.File, known map[string]types.Object) *types.Package {
	pkg, names := types.NewPackage("sample", "sample"), maps.Clone(known)
	if len(file.Imports) == 0 {
		for _, p := range c.packages {
			names[p.Name()] = types.NewPkgName(token.NoPos, pkg, p.Name(), p)
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if n.Recv == nil {
				delete(names, n.Name.Name)
			}
		case *ast.TypeSpec:
			delete(names, n.Name.Name)
		case *ast.ValueSpec:
			for _, name := range n.Names {
				delete(names, name.Name)
			}
		}
		return false
	})
	for _, object := range names {
		pkg.Scope().Insert(object)
	}
	return pkg
}

func TestSamplesCompile(t *testing.T) {
	c, err := load()
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	for _, p := range manual(t) {
		count += len(p.samples())
		for _, fault := range c.check(p) {
			t.Error(fault)
		}
	}
	if count == 0 {
		t.Error("the manual has no Go sample")
	}
	t.Logf("%d samples", count)
}

func TestBadSamplesAreFoundAtTheirLine(t *testing.T) {
	c, err := load()
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ name, code, want string }{
		{"unknown method", "type A int\n\nh.Gone()", "a.md:6: h.Gone undefined"},
		{"wrong argument", "x := 1 // one\np.Publish(ctx, x)", "a.md:5: cannot use x"},
		{"unknown marker", "_ listener.Queue\n_ listener.Gone", "a.md:5: undefined: listener.Gone"},
		{"no body", "func f() error { /* … */ }", "a.md:4: missing return"},
		{"unused in a whole function", "func f() {\n\tx := 1\n}", "a.md:5: declared and not used"},
		{"shadowed type", "type OrderPlaced struct{}\n_ = OrderPlaced{ID: 1}", "a.md:5: unknown field ID"},
		{"incomplete imports", "package main\nimport \"os\"\nfunc main() { fmt.Println(os.Args) }", "a.md:6: undefined: fmt"},
		{"not Go", "x := 1\nx = …", "a.md:5: illegal character"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			faults := c.check(parsePage("a.md", fmt.Appendf(nil, "# A\n\n```go\n%s\n```\n", tc.code)))
			if len(faults) != 1 || !strings.HasPrefix(faults[0].Error(), tc.want) {
				t.Errorf("faults in %q = %q, want one that starts with %q", tc.code, faults, tc.want)
			}
		})
	}
}
