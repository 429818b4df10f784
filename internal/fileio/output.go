package fileio

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
)

// WriteFileAtomic gives a file the bytes that write produces, or leaves it as it
// was. A symbolic link is followed, an existing file keeps its mode, and a
// read-only one is refused. A stream takes the bytes as they come.
func WriteFileAtomic(path string, write func(io.Writer) error) error {
	o, err := FindOutput(path)
	if err != nil {
		return err
	}
	return o.Write(write)
}

// Output is a place that a user has named for gorun to write to.
type Output struct {
	// Target is what the name leads to, which need not exist.
	Target string
	// Stream is set for a pipe, a device, or an open descriptor such as /dev/stdout,
	// even of a regular file. A stream is never replaced or emptied.
	Stream bool

	name string
}

// descriptors matches the directories of a process's open files. What is in them
// looks like links, but only the descriptor has the position to write at.
var descriptors = regexp.MustCompile(`^/(dev|proc/\d+(/task/\d+)?)/fd$`)

// FindOutput follows a path, and refuses what must not be written. It opens no stream.
func FindOutput(path string) (Output, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return Output{}, base.Invalidf("got the path %s, want a file's name", base.Quote(path))
	}
	if isDevice(path) {
		return Output{Target: path, Stream: true, name: path}, nil
	}
	o := Output{Target: followLinks(path), name: path}
	info, err := os.Stat(o.Target)
	switch held := descriptors.MatchString(filepath.Dir(o.Target)); {
	case errors.Is(err, fs.ErrNotExist) && !held:
		err = nil
	case err != nil:
	case info.IsDir():
		err = errors.New("it is a directory")
	case held || !IsFile(info):
		o.Stream = true
	case info.Mode().Perm()&0o222 == 0: // root could write it
		err = errors.New("it is read-only")
	default: // replacing a file asks only its directory's leave
		var f *os.File
		if f, err = os.OpenFile(o.Target, os.O_WRONLY, 0); err == nil {
			err = f.Close()
		} else if isHeldOpen(err) { // which the write waits for
			err = nil
		}
	}
	return o, o.refusal(err)
}

// followLinks stops at a descriptor. It cleans no path that it has not resolved,
// since ".." after a link to a directory is not the link's own parent.
func followLinks(path string) string {
	const mostLinks = 40
	for range mostLinks {
		dir, name := filepath.Split(path)
		// Go resolves no path through a junction of Windows.
		if resolved, err := filepath.EvalSymlinks(dir + "."); err == nil {
			dir, path = resolved, filepath.Join(resolved, name)
		}
		target, err := os.Readlink(path)
		if err != nil || descriptors.MatchString(dir) {
			break
		}
		if path = target; !filepath.IsAbs(target) {
			path = dir + string(filepath.Separator) + target
		}
	}
	return path
}

func (o Output) refusal(err error) error {
	if err == nil {
		return nil
	}
	return base.Invalidf("cannot write %s: %w", o.name, cmp.Or(errors.Unwrap(err), err))
}

// Open is for what is written in place, as it comes. It empties a file.
func (o Output) Open() (f *os.File, err error) {
	if o.Stream {
		f, err = openStream(o.Target)
	} else {
		f, err = os.Create(o.Target)
	}
	return f, o.refusal(err)
}

// Write adds what write produces to a stream, or replaces a file with it.
func (o Output) Write(write func(io.Writer) error) error {
	if !o.Stream {
		return o.replace(write)
	}
	f, err := o.Open()
	if err != nil {
		return err
	}
	defer f.Close()
	return o.failure(write(f))
}

// ReplaceFile is WriteFileAtomic for a path of gorun's own, where whatever is there
// gives way.
func ReplaceFile(path string, write func(io.Writer) error) error {
	return Output{Target: path, name: path}.replace(write)
}

func (o Output) replace(write func(io.Writer) error) error {
	f, err := newPendingFile(o.Target)
	if err != nil {
		return o.refusal(err)
	}
	defer f.Cleanup() //nolint:errcheck // it has work only after an error or a panic
	if err := write(f); err != nil {
		return o.failure(err)
	}
	return o.failure(f.CloseAtomicallyReplace())
}

func (o Output) failure(err error) error {
	if err == nil || base.KindOf(err) != "" {
		return err
	}
	return base.Errorf(base.Unavailable, "cannot write %s: %w", o.name, err)
}
