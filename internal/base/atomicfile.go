package base

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// WriteFileAtomic gives path the bytes that write produces, or leaves it as it
// was. A symbolic link is followed, and an existing file keeps its mode.
func WriteFileAtomic(path string, write func(io.Writer) error) (err error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return Invalidf("got the path %s, want a file's name", Quote(path))
	}
	path = followLinks(path)
	old, statErr := os.Lstat(path)
	if statErr == nil && !old.Mode().IsRegular() {
		return Invalidf("cannot write %s: it is not a regular file", path)
	}
	dir, _ := filepath.Split(path)
	temp := dir + ".gorun-" + rand.Text() + ".tmp"
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return Invalidf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer func() {
		// Neither does anything after a success, and both also follow a panic.
		_ = f.Close()
		_ = os.Remove(temp)
		if err != nil && KindOf(err) == "" {
			err = Errorf(Unavailable, "cannot write %s: %w", path, err)
		}
	}()
	if statErr == nil {
		if err := f.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := write(f); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// followLinks returns what path leads to, which need not exist. It cleans no
// path, since ".." after a link to a directory is not the link's own parent.
func followLinks(path string) string {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target
		}
		path = target
	}
	return path
}
