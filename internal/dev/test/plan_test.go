package main

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
)

func TestPlan(t *testing.T) {
	root := t.TempDir()
	files := fstest.MapFS{"go.mod": {}, "bench/go.mod": {}, "a/testdata/go.mod": {}, ".cache/go.mod": {}}
	if err := os.CopyFS(root, files); err != nil {
		t.Fatal(err)
	}
	t.Chdir(root)
	modules, err := findModules(root)
	if err != nil {
		t.Fatal(err)
	}
	bench, f := root+"/bench", strings.Fields
	for _, tc := range []struct {
		name, args string
		want       []job
	}{
		{"everything", "", []job{{root, f("./...")}, {bench, f("./...")}}},
		{"a flag's value is no package", "-run .", []job{{root, f("./... -run .")}, {bench, f("./... -run .")}}},
		{"package after a switch", "-v ./a", []job{{root, []string{root + "/a", "-v"}}}},
		{"nested module", "-count=1 ./bench/...", []job{{bench, []string{bench + "/...", "-count=1"}}}},
		{"name that starts like a module", "./benchmarks", []job{{root, []string{root + "/benchmarks"}}}},
		{"arguments of the test binary", "example.com/a -args x y", []job{{root, f("example.com/a -args x y")}}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got, err := plan(modules, f(tc.args)); err != nil || !reflect.DeepEqual(got, tc.want) {
				t.Errorf("plan(%q) = %v, %v, want %v", tc.args, got, err, tc.want)
			}
		})
	}
}
