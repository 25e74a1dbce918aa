package main

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// switches are the go test flags that do not take the next argument as a value.
var switches = strings.Fields(`a artifacts asan benchmem buildvcs c cover failfast fullpath
	json linkshared modcacherw msan n race short trimpath v work x`)

// job is one run of go test.
type job struct {
	dir  string
	args []string
}

// findModules lists root and the modules below it, parents first. It skips the
// directories that the go command skips.
func findModules(root string) ([]string, error) {
	var modules []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (name == "testdata" || name == "vendor" || name[0] == '.' || name[0] == '_') {
			return filepath.SkipDir
		}
		if name == "go.mod" {
			modules = append(modules, filepath.Dir(path))
		}
		return nil
	})
	slices.Sort(modules)
	return modules, err
}

// plan gives each package in args to the module that holds it, because go test
// does not cross module borders. With no packages, each module is tested whole.
func plan(modules, args []string) ([]job, error) {
	flags, packages := splitArgs(args)
	byModule := map[string][]string{}
	for _, pkg := range packages {
		owner := modules[0]
		if build.IsLocalImport(pkg) || filepath.IsAbs(pkg) {
			var err error
			if pkg, err = filepath.Abs(pkg); err != nil {
				return nil, err
			}
			for _, module := range modules {
				if strings.HasPrefix(pkg+"/", module+"/") {
					owner = module
				}
			}
		}
		byModule[owner] = append(byModule[owner], pkg)
	}
	var jobs []job
	for _, module := range modules {
		if len(packages) == 0 {
			byModule[module] = []string{"./..."}
		}
		// Packages go first: go test hands all that follows a flag it does not
		// know to the test binary.
		if own := byModule[module]; own != nil {
			jobs = append(jobs, job{module, slices.Concat(own, flags)})
		}
	}
	return jobs, nil
}

func splitArgs(args []string) (flags, packages []string) {
	isValue := false
	for i, arg := range args {
		name := strings.TrimLeft(arg, "-")
		switch {
		case isValue:
			flags, isValue = append(flags, arg), false
		case name == arg:
			packages = append(packages, arg)
		case name == "args":
			return append(flags, args[i:]...), packages
		default:
			flags = append(flags, arg)
			isValue = !strings.Contains(name, "=") && !slices.Contains(switches, name)
		}
	}
	return flags, packages
}
