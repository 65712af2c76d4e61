// Package e2e tests the poolsync program as its users run it: on the sandbox,
// under the roles that "poolsync manifests" prints.
package e2e
