package bindings

import (
	"context"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm"
)

// onceStore holds the results of gpu.once for all the versions and states of a
// script. It is safe across goroutines.
type onceStore struct {
	mu      sync.Mutex
	results map[string]*onceResult
	// holders counts, for each object, the results that have it.
	holders map[freer]int
}

// onceResult is what one function returned. It does not change once done is closed.
type onceResult struct {
	done  chan struct{}
	maker *Module // the state that is running the function, or nil
	parcel
	leases int
}

// onceLease keeps results alive for one version. The store's lock guards it.
type onceLease struct {
	*onceStore
	held map[string]claim
}

// claim says why a version holds a result.
type claim uint8

const (
	inherited claim = iota + 1
	askedInCall
	askedAtTop
)

func newOnceStore() *onceStore {
	return &onceStore{results: map[string]*onceResult{}, holders: map[freer]int{}}
}

func (s *onceStore) newLease() *onceLease { return &onceLease{s, map[string]claim{}} }

func init() { functions["once"] = once }

func once(c call) int {
	c.atMost(2)
	key, fn := c.arg(1, "key").text(), c.arg(2, "body").function()
	values, ok := c.onces[key]
	if !ok {
		result, err := c.lease.await(c.ctx(), c.Module, key)
		c.check(err)
		if result.maker != nil {
			c.makeOnce(key, result, fn)
		}
		values = c.unpack(&result.parcel)
		c.onces[key] = values
	}
	return c.push(values...)
}

// makeOnce runs fn, and completes result or else withdraws it.
func (c call) makeOnce(key string, result *onceResult, fn *lua.LFunction) {
	inner, succeeded := &scope{}, false
	c.scopes = append(c.scopes, inner)
	defer func() {
		c.scopes = c.scopes[:len(c.scopes)-1]
		if succeeded {
			c.scopes[0].add(inner.made...)
		} else {
			inner.free(nil)
			result.discard()
		}
		c.lease.complete(c.Module, key, result, succeeded)
	}()
	c.L.SetTop(0)
	c.L.Push(fn)
	if err := luavm.Call(c.L, 0, lua.MultRet); err != nil {
		luavm.Rethrow(c.L, err)
	}
	// Others must not meet this call's faults, nor the work that it may yet cancel.
	c.check(c.Sync(c.ctx()))
	c.pack(&result.parcel)
	succeeded = true
}

// await returns the finished result for key, or a new one that m must make.
func (l *onceLease) await(ctx context.Context, m *Module, key string) (*onceResult, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		result := l.results[key]
		if result == nil {
			l.results[key] = &onceResult{done: make(chan struct{}), maker: m}
			return l.results[key], nil
		}
		if result.maker == nil {
			l.hold(key, m.claim())
			return result, nil
		}
		for r := result; r != nil && r.maker != nil; r = r.maker.awaits {
			if r.maker == m {
				return nil, base.Errorf(base.FailedPrecondition, "the key %s is asked for recursively: its function needs its own result", base.Quote(key))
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
			return nil, base.Prefix(err, "waiting for the key %s", base.Quote(key))
		}
	}
}

func (m *Module) claim() claim {
	if m.floor > 0 {
		return askedInCall
	}
	return askedAtTop
}

func (l *onceLease) complete(m *Module, key string, result *onceResult, succeeded bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	result.maker = nil
	close(result.done)
	if !succeeded {
		delete(l.results, key)
		return
	}
	l.hold(key, m.claim())
	for _, object := range result.objects {
		l.holders[object]++
	}
}

// hold needs the lock.
func (l *onceLease) hold(key string, why claim) {
	if l.held[key] == 0 {
		l.results[key].leases++
	}
	l.held[key] = max(l.held[key], why)
}

// inherit takes over those of an older version's results that wanted picks.
func (l *onceLease) inherit(old *onceLease, wanted func(key string, why claim) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, why := range old.held {
		if l.held[key] == 0 && wanted(key, why) {
			l.hold(key, inherited)
		}
	}
}

// end frees the results that no other version holds.
func (l *onceLease) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.held {
		result := l.results[key]
		if result.leases--; result.leases > 0 {
			continue
		}
		delete(l.results, key)
		result.discard()
		for _, object := range result.objects {
			if l.holders[object]--; l.holders[object] == 0 {
				delete(l.holders, object)
				object.Free()
			}
		}
	}
	clear(l.held)
}

// shares reports whether object is one that all the states use.
func (s *onceStore) shares(object freer) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holders[object] > 0
}
