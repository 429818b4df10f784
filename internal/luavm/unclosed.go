package luavm

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/gorun-gpu/gorun/internal/system"
)

// unclosed has the open files of all scripts, each with what frees its descriptor.
var unclosed = fileSet{closers: map[weak.Pointer[file]]func() error{}}

type fileSet struct {
	sync.Mutex
	closers map[weak.Pointer[file]]func() error
	// live is the least that it has held since it last ran the collector.
	live int
}

var mostDropped = sync.OnceValue(func() int { return system.MostFiles() / 4 })

// add has closer, which must not refer to f, called once a script has dropped f.
// Go's collector knows nothing of descriptors, so add runs it before they run out.
func (s *fileSet) add(f *file, closer func() error) *file {
	key := weak.Make(f)
	runtime.AddCleanup(f, s.drop, key)
	s.Lock()
	s.closers[key] = closer
	crowded := len(s.closers) > s.live+mostDropped()
	if crowded {
		s.live = len(s.closers)
	}
	s.Unlock()
	if crowded {
		s.sweep()
	}
	return f
}

// sweep does at once what the cleanups would do later.
func (s *fileSet) sweep() {
	runtime.GC()
	s.Lock()
	keys := slices.Collect(maps.Keys(s.closers))
	s.Unlock()
	for _, key := range keys {
		if key.Value() == nil {
			s.drop(key)
		}
	}
}

func (s *fileSet) drop(key weak.Pointer[file]) {
	if closer := s.take(key); closer != nil {
		_ = closer() // nobody is left to tell
	}
}

// take returns nil if the file has been taken.
func (s *fileSet) take(key weak.Pointer[file]) func() error {
	s.Lock()
	defer s.Unlock()
	closer := s.closers[key]
	delete(s.closers, key)
	s.live = min(s.live, len(s.closers))
	return closer
}

// finish closes a file that is no standard stream.
func (f *file) finish() error {
	f.closed = true
	unclosed.take(weak.Make(f))
	return f.close()
}
