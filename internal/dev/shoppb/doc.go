// Package shoppb holds generated protobuf types for the tests and the docs' samples.
package shoppb

//go:generate protoc --go_out=. --go_opt=paths=source_relative shop.proto
