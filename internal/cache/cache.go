// Package cache keeps on disk what compilers and tuning take long to make. It is safe for concurrent use.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gorun-gpu/gorun/internal/fileio"
)

// An entry is a file named by the SHA-256 of its key. It holds entryMagic, the
// SHA-256 of that name and the payload, and the payload. Entries appear by
// renaming, so processes share the directory without locks.
const (
	entryMagic  = "gorun kernel 1\n"
	entrySuffix = ".kernel"

	maxCacheBytes   = 256 << 20
	maxCacheEntries = 4096
)

// ownFile matches entries and the files that they are written through. Nothing
// else in the directory is ever removed.
var ownFile = regexp.MustCompile(`^\.?[0-9a-f]{64}\.kernel\d*$`)

type folder struct {
	dir        string
	maxBytes   int64
	maxEntries int
}

// Get returns what build made for the same key before, in any process, or
// else calls it. A cache that is damaged or out of reach only costs time.
func Get(key []string, build func() ([]byte, error)) ([]byte, error) {
	dir := cacheDir()
	if dir == "" {
		return build()
	}
	return folder{dir, maxCacheBytes, maxCacheEntries}.get(key, build)
}

// GetReading is Get for a build that also lists the files which it came to read.
// Its result is used only while they stay as they were.
func GetReading(key []string, build func() (payload []byte, read []string, err error)) ([]byte, error) {
	key = append([]string{"reading"}, key...)
	// The entry starts with a line for each file, a NUL, their digest and a NUL.
	entry, _ := Recall(key)
	if parts := bytes.SplitN(entry, []byte{0}, 3); len(parts) == 3 && string(parts[1]) == stampAll(string(parts[0])) {
		return parts[2], nil
	}
	payload, read, err := build()
	if lines := strings.Join(read, "\n"); err == nil {
		Remember(key, append([]byte(lines+"\x00"+stampAll(lines)+"\x00"), payload...))
	}
	return payload, err
}

// Recall returns what Remember was last given for the key, if the cache still has it.
func Recall(key []string) (payload []byte, ok bool) {
	if dir := cacheDir(); dir != "" {
		return folder{dir, maxCacheBytes, maxCacheEntries}.load(entryName(key))
	}
	return nil, false
}

// Remember keeps a payload in the cache, if it can.
func Remember(key []string, payload []byte) {
	if dir := cacheDir(); dir != "" {
		folder{dir, maxCacheBytes, maxCacheEntries}.store(entryName(key), payload)
	}
}

// Stamp changes when the file at path is replaced. It is empty if there is none.
func Stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil || !fileio.IsFile(info) {
		return ""
	}
	return fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano())
}

// stampAll changes when one of the files does, whose paths are the lines.
func stampAll(lines string) string {
	var stamps []string
	for path := range strings.SplitSeq(lines, "\n") {
		stamps = append(stamps, Stamp(path))
	}
	return entryName(stamps)
}

// cacheDir returns "" when there is to be no cache.
func cacheDir() string {
	if dir := os.Getenv("GORUN_CACHE_DIR"); strings.EqualFold(dir, "off") {
		return ""
	} else if dir != "" {
		return dir
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "gorun")
}

func entryName(key []string) string {
	h := sha256.New()
	for _, part := range key {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)) + entrySuffix
}

func (c folder) get(key []string, build func() ([]byte, error)) ([]byte, error) {
	name := entryName(key)
	if payload, ok := c.load(name); ok {
		return payload, nil
	}
	payload, err := build()
	if err == nil {
		c.store(name, payload)
	}
	return payload, err
}

func entryHeader(name string, payload []byte) []byte {
	h := sha256.New()
	h.Write([]byte(name))
	h.Write(payload)
	return h.Sum([]byte(entryMagic))
}

func (c folder) load(name string) ([]byte, bool) {
	const headerSize = len(entryMagic) + sha256.Size
	path := filepath.Join(c.dir, name)
	if info, err := os.Stat(path); err != nil || !fileio.IsFile(info) || info.Size() > c.maxBytes {
		return nil, false
	}
	data, err := os.ReadFile(path)
	if err != nil || len(data) < headerSize || !bytes.Equal(data[:headerSize], entryHeader(name, data[headerSize:])) {
		return nil, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // trim goes by the time of last use
	return data[headerSize:], true
}

func (c folder) store(name string, payload []byte) {
	if int64(len(payload)) > c.maxBytes/2 || os.MkdirAll(c.dir, 0o700) != nil {
		return
	}
	err := fileio.ReplaceFile(filepath.Join(c.dir, name), func(w io.Writer) error {
		_, err := w.Write(append(entryHeader(name, payload), payload...))
		return err
	})
	if err == nil {
		c.trim()
	}
}

// trim removes the entries that were used longest ago, until the rest fit.
func (c folder) trim() {
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && ownFile.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, info := range files {
		if total += info.Size(); total > c.maxBytes || i >= c.maxEntries {
			_ = os.Remove(filepath.Join(c.dir, info.Name()))
		}
	}
}
