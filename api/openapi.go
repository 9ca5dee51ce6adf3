// Package api holds the description of the HTTP API. The gRPC API is in lattice/v1.
package api

import _ "embed" // for OpenAPI

// OpenAPI is openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI string
