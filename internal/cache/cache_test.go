package cache

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/gorun-gpu/gorun/internal/testenv" // for Wine
)

// fetch reports whether get had to build, and checks what it returns.
func fetch(t *testing.T, get func([]string, func() ([]byte, error)) ([]byte, error), key ...string) (built bool) {
	t.Helper()
	want := bytes.Repeat([]byte(fmt.Sprintf("%-10s", strings.Join(key, "|"))), 100)
	got, err := get(key, func() ([]byte, error) {
		built = true
		return want, nil
	})
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%q: got %.30q, %v", key, got, err)
	}
	return built
}

func entries(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"+entrySuffix))
	return paths
}

func TestCacheKeys(t *testing.T) {
	t.Setenv("GORUN_CACHE_DIR", filepath.Join(t.TempDir(), "not", "yet"))
	failure := errors.New("no")
	if _, err := Get([]string{"a", "b"}, func() ([]byte, error) { return []byte("x"), failure }); !errors.Is(err, failure) {
		t.Errorf("got %v, want the failure", err)
	}
	if !fetch(t, Get, "a", "b") || fetch(t, Get, "a", "b") || !fetch(t, Get, "ab") || !fetch(t, Get, "ab", "") {
		t.Error("want one build for each key")
	}
}

// The sample is an entry as version 1 of the format stores it.
func TestCacheReadsItsFormat(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/cache")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GORUN_CACHE_DIR", dir)
	if got, err := Get([]string{"sample"}, func() ([]byte, error) { return nil, errors.New("missed") }); string(got) != "payload" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCacheSurvivesDamage(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GORUN_CACHE_DIR", dir)
	fetch(t, Get, "other")
	other, _ := os.ReadFile(entries(dir)[0])
	os.Remove(entries(dir)[0])
	fetch(t, Get, "k")
	path := entries(dir)[0]
	good, _ := os.ReadFile(path)
	flipped := bytes.Clone(good)
	flipped[len(good)/2] ^= 1
	for i, damaged := range [][]byte{nil, good[:10], good[:len(good)-1], flipped, other} {
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if !fetch(t, Get, "k") || fetch(t, Get, "k") {
			t.Errorf("damage %d: want one build, which mends the entry", i)
		}
	}
}

func TestNoCache(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.WriteFile("file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, "")
	}
	for _, setting := range []string{"", "off", "OFF", filepath.Join(dir, "file", "below")} {
		t.Setenv("GORUN_CACHE_DIR", setting)
		for range 2 {
			if !fetch(t, Get, "k") {
				t.Errorf("%q: got a hit", setting)
			}
		}
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("got the files %v", left)
	}
}

func TestCacheIsBounded(t *testing.T) {
	for _, c := range []folder{{t.TempDir(), 3200, 100}, {t.TempDir(), 1 << 20, 3}} {
		notes := filepath.Join(c.dir, "notes.txt")
		if err := os.WriteFile(notes, make([]byte, 5000), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, key := range []string{"a", "b", "c", "a", "d"} {
			for _, path := range append(entries(c.dir), notes) {
				info, _ := os.Stat(path)
				if err := os.Chtimes(path, time.Time{}, info.ModTime().Add(-time.Hour)); err != nil {
					t.Fatal(err)
				}
			}
			fetch(t, c.get, key)
		}
		if n := len(entries(c.dir)); n != 3 || fetch(t, c.get, "a") || fetch(t, c.get, "d") || !fetch(t, c.get, "b") {
			t.Errorf("%v: got %d entries, want 3, and only b gone", c, n)
		}
		if _, err := os.Stat(notes); err != nil {
			t.Errorf("a file that is not the cache's: %v", err)
		}
	}
}

// Windows removes no file that is open, so such an entry goes when the next one is stored.
func TestCacheEvictsAnOpenEntry(t *testing.T) {
	c := folder{t.TempDir(), 1 << 20, 1}
	fetch(t, c.get, "old")
	old := entries(c.dir)[0]
	if err := os.Chtimes(old, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(old)
	if err != nil {
		t.Fatal(err)
	}
	if !fetch(t, c.get, "new") || fetch(t, c.get, "new") {
		t.Error("want the new entry kept")
	}
	reader.Close()
	fetch(t, c.get, "next")
	if left := entries(c.dir); len(left) != 1 || left[0] == old {
		t.Errorf("got the entries %v, want one that is not the oldest", left)
	}
}

// The processes write, read and evict the same few entries.
func TestCacheBetweenProcesses(t *testing.T) {
	if dir := os.Getenv("GORUN_TEST_SHARED_CACHE"); dir != "" {
		for i := range 100 {
			fetch(t, folder{dir, 1 << 20, 3}.get, fmt.Sprint(i%5))
		}
		return
	}
	dir := t.TempDir()
	t.Setenv("GORUN_TEST_SHARED_CACHE", dir)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	results := make(chan string)
	for range 2 {
		go func() {
			out, err := exec.Command(self, "-test.v", "-test.run=^TestCacheBetweenProcesses$").CombinedOutput()
			results <- fmt.Sprint(string(out), err)
		}()
	}
	for range 2 {
		if out := <-results; !strings.Contains(out, "--- PASS") {
			t.Error(out)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) == 0 || len(left) != len(entries(dir)) {
		t.Errorf("got the files %v, want entries alone", left)
	}
	// On Windows the last eviction may have met an entry that the other process had open.
	fetch(t, folder{dir, 1 << 20, 3}.get, "alone")
	if left := entries(dir); len(left) > 3 {
		t.Errorf("got the entries %v, want at most 3", left)
	}
}
