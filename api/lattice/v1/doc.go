// Package latticev1 is the gRPC API of a Lattice server, generated from the .proto files beside
// it. Go programs will find package client easier.
package latticev1

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate ../.. --template ../../buf.gen.yaml --output ../..
