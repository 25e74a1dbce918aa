// Package doctest holds the tests that keep the README and the docs true: each
// Go sample compiles, each relative link leads somewhere, and each test that
// the guarantees name exists.
//
// A sample may mix declarations, marker fields and statements. It needs no
// imports, and may use what earlier samples on its page declare and the names
// in testdata/prelude. Its statements run in a function that returns an error.
package doctest
