// Package tools finds and starts the real servers that tests run against.
// Everything listens on loopback, and ends with the test.
package tools

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// RequireVariable, when set, turns a skip for a missing program into a failure.
const RequireVariable = "POOLSYNC_TEST_REQUIRE_TOOLS"

// patience is generous because it only counts when a test fails.
const patience = 2 * time.Minute

// Find gives the path of a program in KUBEBUILDER_ASSETS or on the PATH, or skips the test.
func Find(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv(RequireVariable) != "" {
		t.Fatalf("%s is not on the PATH or in KUBEBUILDER_ASSETS, and %s is set", name, RequireVariable)
	}
	if err != nil {
		t.Skipf("this test needs %s on the PATH or in KUBEBUILDER_ASSETS", name)
	}
	return path
}

// Eventually calls check until it gives nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// WriteFile replaces a file in one step, as the kubelet does with a mounted Secret.
func WriteFile(t testing.TB, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
}
