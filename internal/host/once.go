package host

import (
	"context"
	"io/fs"
	"slices"
	"sync"

	"github.com/gorun-gpu/gorun/internal/base"
)

// onceStore holds the results of gpu.once for all the versions and states of a
// script. It is safe across goroutines: a method that does not take the lock needs it.
//
// A result lives while a version that asked for it does. One that the version before
// the current one asked for also waits for the current one to ask, until the next reload.
type onceStore struct {
	mu      sync.Mutex
	results map[string][]*Result // by key
	// holders counts, for each object, the results that have it.
	holders map[Freer]int
	current *Lease // nil unless a Script is serving
}

// Question is what gpu.once was asked. The key and the form tell it from the others of
// its version, and the key and the whole from those of other versions.
type Question struct {
	Key         string
	Form, Whole Fingerprint
	// Fixed is set when the function captures only top-level variables, so that a version
	// can ask with it in just one way.
	Fixed bool
}

// Result is what one function returned. Its parcel does not change once done is closed.
type Result struct {
	Question
	done  chan struct{}
	maker *Asker // the state that is running the function, or nil
	Parcel
	// needs lists the results that the function asked for, and sources the files of its
	// native kernels.
	needs   []*Result
	sources *sourceLog

	// leases counts the open versions that asked for it, and asked is the number of the
	// newest closed one.
	leases, asked int
	// shared is set once a state other than its maker has it.
	shared bool
}

// Lease is one version's hold on results. The store's lock guards it.
type Lease struct {
	*onceStore
	files *Snapshot
	// number counts the versions that have served, from 1. It is 0 for one that has not.
	number  int
	held    map[*Result]bool
	answers map[string]map[digest]answer // by key and form
	made    map[string]bool              // the keys whose functions it has run
}

// Asker is one state's place in the store.
type Asker struct {
	*Lease
	// awaits is the result that the state waits for. The store's lock guards it.
	awaits *Result
}

type answer struct {
	result *Result
	pinned []any
}

func newOnceStore() *onceStore {
	return &onceStore{results: map[string][]*Result{}, holders: map[Freer]int{}}
}

// NewLease returns that of a state that has no versions, on a store of its own.
func NewLease() *Lease { return newOnceStore().newLease() }

func (s *onceStore) newLease() *Lease {
	return &Lease{onceStore: s, held: map[*Result]bool{}, answers: map[string]map[digest]answer{}, made: map[string]bool{}}
}

// Answered returns the result that one of the version's states has had for q, or nil.
func (l *Lease) Answered(q Question) *Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.answers[q.Key][q.Form.sum].result.share()
}

// Need notes that the function which is making r has asked for another result.
func (r *Result) Need(other *Result) {
	if !slices.Contains(r.needs, other) {
		r.needs = append(r.needs, other)
	}
}

// Sources returns the version's files. What is read through them is part of the code that makes r.
func (l *Lease) Sources(r *Result) fs.FS {
	if r.sources == nil {
		r.sources = &sourceLog{files: l.files, stamps: map[string]stamp{}}
	}
	return r.sources
}

func (r *Result) share() *Result {
	if r != nil && !r.shared {
		r.shared = true
		for _, need := range r.needs {
			need.share()
		}
	}
	return r
}

// Await returns the finished result for q, or a new one that m must make and then Complete.
func (m *Asker) Await(ctx context.Context, q Question) (_ *Result, mine bool, _ error) {
	l := m.Lease
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		result := l.find(q)
		if result == nil {
			result = &Result{Question: q, done: make(chan struct{}), maker: m}
			l.results[q.Key] = append(l.results[q.Key], result)
			return result, true, nil
		}
		if result.maker == nil {
			l.answer(q, result)
			return result.share(), false, nil
		}
		for r := result; r != nil && r.maker != nil; r = r.maker.awaits {
			if r.maker == m {
				return nil, false, base.Errorf(base.FailedPrecondition, "the key %s is asked for recursively: its function needs its own result", base.Quote(q.Key))
			}
		}
		m.awaits = result
		l.mu.Unlock()
		select {
		case <-result.done:
		case <-ctx.Done():
		}
		l.mu.Lock()
		m.awaits = nil
		if err := base.FromContext(ctx); err != nil {
			return nil, false, base.Prefix(err, "waiting for the key %s", base.Quote(q.Key))
		}
	}
}

// find returns the result for q, or one in the making that may turn out to be it, or nil.
func (l *Lease) find(q Question) *Result {
	if known := l.answers[q.Key][q.Form.sum].result; known != nil {
		return known
	}
	for _, r := range l.results[q.Key] {
		alike := r.Whole.sum == q.Whole.sum
		if r.maker == nil && alike && l.hasSourcesOf(r) || r.maker != nil && (alike || r.maker.Lease == l) {
			return r
		}
	}
	return nil
}

func (l *Lease) hasSourcesOf(r *Result) bool {
	return l.held[r] || r.sources.matches(l.files) && !slices.ContainsFunc(r.needs, func(need *Result) bool { return !l.hasSourcesOf(need) })
}

func (l *Lease) answer(q Question, r *Result) {
	if l.answers[q.Key] == nil {
		l.answers[q.Key] = map[digest]answer{}
	}
	l.answers[q.Key][q.Form.sum] = answer{r, q.Form.pinned}
	l.hold(r)
}

func (l *Lease) hold(r *Result) {
	if l.held[r] {
		return
	}
	l.held[r] = true
	r.leases++
	for _, need := range r.needs {
		l.hold(need)
	}
}

// Complete reports whether the version has just come to have two results for the key.
func (l *Lease) Complete(q Question, result *Result, succeeded bool) (second bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	result.maker = nil
	close(result.done)
	if succeeded {
		l.answer(q, result)
		l.made[q.Key] = true
		for _, object := range result.Objects {
			l.holders[object]++
		}
		l.sweep(q.Key)
	} else {
		l.remove(q.Key, func(r *Result) bool { return r == result })
	}
	return succeeded && len(l.answers[q.Key]) == 2
}

// serve makes l's version the current one, or with nil says that none will follow.
func (s *onceStore) serve(l *Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l != nil {
		if l.number = 1; s.current != nil {
			l.number = s.current.number + 1
		}
	}
	s.current = l
	for key := range s.results {
		s.sweep(key)
	}
}

// End follows the close of a version's last state.
func (l *Lease) End() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for r := range l.held {
		r.leases--
		r.asked = max(r.asked, l.number)
	}
	for r := range l.held {
		l.sweep(r.Key)
	}
	clear(l.held)
	clear(l.answers)
}

// Disclaim frees those of a closed state's results that no other state has had.
func (l *Lease) Disclaim(results []*Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range results {
		if r.shared {
			continue
		}
		r.leases--
		delete(l.held, r)
		if delete(l.answers[r.Key], r.Form.sum); len(l.answers[r.Key]) == 0 {
			delete(l.answers, r.Key)
			delete(l.made, r.Key)
		}
		l.sweep(r.Key)
	}
}

// sweep frees the results of a key that no version holds or may yet ask for.
func (s *onceStore) sweep(key string) {
	s.remove(key, func(r *Result) bool {
		if r.maker != nil || r.leases > 0 || s.isInherited(r) {
			return false
		}
		r.Discard()
		for _, object := range r.Objects {
			if s.holders[object]--; s.holders[object] == 0 {
				delete(s.holders, object)
				object.Free()
			}
		}
		return true
	})
}

// isInherited reports whether the current version may yet ask for r, and has not put
// another result in its place.
func (s *onceStore) isInherited(r *Result) bool {
	return s.current != nil && r.asked > 0 && r.asked >= s.current.number-1 && (!r.Fixed || !s.current.made[r.Key])
}

func (s *onceStore) remove(key string, drop func(*Result) bool) {
	if s.results[key] = slices.DeleteFunc(s.results[key], drop); len(s.results[key]) == 0 {
		delete(s.results, key)
	}
}

// Shares reports whether object is one that all the states use.
func (s *onceStore) Shares(object Freer) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holders[object] > 0
}
