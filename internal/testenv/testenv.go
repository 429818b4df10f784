// Package testenv tells tests what the machine has, and turns a skip into a
// failure where the thing must be there.
package testenv

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Missing skips the test for lack of what: a back end ("cuda", "vulkan"),
// "lavapipe", "validation", "nvrtc", "nvml", "cublas" or a program's name. The
// test fails instead when the comma-separated GORUN_TEST_REQUIRE lists it.
func Missing(t testing.TB, what, cure string) {
	t.Helper()
	if slices.Contains(strings.Split(os.Getenv("GORUN_TEST_REQUIRE"), ","), what) {
		t.Fatalf("%s is required here, but missing: %s", what, cure)
	}
	t.Skipf("needs %s: %s", what, cure)
}

// Tool returns the path of a program, or calls Missing.
func Tool(t testing.TB, name, cure string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, cure)
	}
	return path
}

// CompileC runs the C compiler, or calls Missing.
func CompileC(t testing.TB, args ...string) {
	t.Helper()
	if out, err := exec.Command(Tool(t, "cc", "install a C compiler"), args...).CombinedOutput(); err != nil {
		t.Fatalf("cc: %v\n%s", err, out)
	}
}
