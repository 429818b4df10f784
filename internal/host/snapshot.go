package host

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/gorun-gpu/gorun/internal/fileio"
)

// mostSnapshot is how many bytes of files one version remembers.
const mostSnapshot = 64 << 20

// Snapshot shows each file as it was when first read, so that a state that starts
// late runs the same version as the others. It is safe across goroutines.
type Snapshot struct {
	fsys  fs.FS
	mu    sync.Mutex
	files map[string]*remembered
	size  int64
}

// remembered is a file's contents. Of one that did not fit it has only the info.
type remembered struct {
	info fs.FileInfo
	data []byte
}

type openFile struct {
	*bytes.Reader
	info fs.FileInfo
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }

func (openFile) Close() error { return nil }

// frozenInfo keeps the size, where a file system's own info would follow the file.
type frozenInfo struct {
	fs.FileInfo
	size int64
}

func (i frozenInfo) Size() int64 { return i.size }

var (
	errIrregular = errors.New("it is not a regular file")
	errChanged   = errors.New("it has changed since this version of the script read it; reload the script")
)

func (s *Snapshot) Open(name string) (fs.File, error) {
	file, err := s.remember(name)
	if err != nil {
		return nil, err
	}
	if file.data != nil {
		return openFile{bytes.NewReader(file.data), file.info}, nil
	}
	if now, err := fs.Stat(s.fsys, name); err == nil && (now.Size() != file.info.Size() || !now.ModTime().Equal(file.info.ModTime())) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errChanged}
	}
	return s.fsys.Open(name)
}

func (s *Snapshot) remember(name string) (*remembered, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if file := s.files[name]; file != nil {
		return file, nil
	}
	// Opening a pipe would block, so the kind of file is checked first.
	info, err := fs.Stat(s.fsys, name)
	if err != nil {
		return nil, err
	}
	if !fileio.IsFile(info) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errIrregular}
	}
	file := &remembered{info: frozenInfo{info, info.Size()}}
	if info.Size() <= mostSnapshot-s.size {
		if file.data, err = readAtMost(s.fsys, name, mostSnapshot+1); err != nil {
			return nil, err
		}
		file.info = frozenInfo{info, int64(len(file.data))}
		s.size += file.info.Size()
	}
	s.files[name] = file
	return file, nil
}

func readAtMost(fsys fs.FS, name string, limit int64) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// stamp tells two forms of a file apart. It is zero for one that cannot be read.
type stamp struct {
	sum         digest
	size, saved int64 // of a file that did not fit
}

func (s *Snapshot) stamp(name string) stamp {
	switch file, err := s.remember(name); {
	case err != nil:
		return stamp{}
	case file.data == nil:
		return stamp{size: file.info.Size(), saved: file.info.ModTime().UnixNano()}
	default:
		return stamp{sum: sha256.Sum256(file.data)}
	}
}

// sourceLog is a snapshot that notes what was opened through it, or looked for.
type sourceLog struct {
	files  *Snapshot
	mu     sync.Mutex
	stamps map[string]stamp
}

func (l *sourceLog) Open(name string) (fs.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stamps[name] = l.files.stamp(name)
	return l.files.Open(name)
}

// matches reports whether another version has the same in each of those files.
func (l *sourceLog) matches(other *Snapshot) bool {
	if l == nil {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, noted := range l.stamps {
		if other.stamp(name) != noted {
			return false
		}
	}
	return true
}
