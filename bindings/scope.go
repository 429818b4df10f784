package bindings

import (
	"slices"
	"weak"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/handoff"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/runtime"
)

type freer interface{ Free() }

// scope lists the objects that a stretch of the script has made. It holds them
// weakly, so that garbage is still collected inside a long scope.
type scope struct {
	made      []func() freer // each returns nil once its object is collected
	compactAt int
	// collected is set once the garbage collector has taken one of the objects.
	collected bool
}

func init() { functions["scope"] = runScope }

// made wraps an object that the script has just made, and lists it in the
// innermost scope.
func made[T any, P interface {
	*T
	freer
}](c call, k *class, object P) *lua.LUserData {
	// A runtime that the script opened frees what is left by closing.
	if len(c.scopes) > 1 || c.hosted {
		c.scopes[len(c.scopes)-1].add(weakly[T](object))
	}
	return c.wrap(k, object)
}

// weakly returns a function that returns object until it is collected.
func weakly[T any, P interface {
	*T
	freer
}](object P) func() freer {
	pointer := weak.Make((*T)(object))
	return func() freer {
		if object := pointer.Value(); object != nil {
			return P(object)
		}
		return nil
	}
}

func (s *scope) add(object func() freer) {
	if len(s.made) >= s.compactAt {
		before := len(s.made)
		s.made = slices.DeleteFunc(s.made, func(object func() freer) bool { return object() == nil })
		s.collected = s.collected || len(s.made) < before
		s.compactAt = 2*len(s.made) + 1024
	}
	s.made = append(s.made, object)
}

func (s *scope) adopt(objects []func() freer) {
	for _, object := range objects {
		s.add(object)
	}
}

// disown takes objects out of the scopes from the index first on, and returns them.
func (m *Module) disown(first int, objects map[any]bool) (taken []func() freer) {
	for _, s := range m.scopes[first:] {
		s.made = slices.DeleteFunc(s.made, func(get func() freer) bool {
			found := objects[get()]
			if found {
				taken = append(taken, get)
			}
			return found
		})
	}
	return taken
}

// release frees a scope's objects, the newest first, and returns those it spared.
func (m *Module) release(s *scope, spare map[any]bool) (spared []func() freer) {
	for _, get := range slices.Backward(s.made) {
		if object := get(); spare[object] {
			spared = append(spared, get)
		} else if object != nil {
			object.Free()
		} else {
			s.collected = true
		}
	}
	// What was collected still holds its memory until the device looks.
	for i := 0; s.collected && i < len(m.sessions); i++ {
		handoff.Sweep(m.sessions[i])
	}
	clear(s.made)
	s.made, s.collected = s.made[:0], false
	return spared
}

func runScope(c call) int {
	c.arg(1, "body").function()
	inner, spare := &scope{}, map[any]bool{}
	c.scopes = append(c.scopes, inner)
	defer func() {
		c.scopes = c.scopes[:len(c.scopes)-1]
		c.scopes[len(c.scopes)-1].adopt(c.release(inner, spare))
	}()
	if err := luavm.Call(c.L, c.L.GetTop()-1, lua.MultRet); err != nil {
		luavm.Rethrow(c.L, err)
	}
	results := make([]lua.LValue, c.L.GetTop())
	for i := range results {
		results[i] = c.L.Get(i + 1)
	}
	markReachable(spare, results)
	return c.L.GetTop()
}

// markReachable marks the objects that values are or, as tables, contain, with
// what those need in order to work.
func markReachable(marked map[any]bool, values []lua.LValue) {
	for len(values) > 0 {
		v := values[len(values)-1]
		values = values[:len(values)-1]
		if t, ok := v.(*lua.LTable); ok && !marked[t] {
			marked[t] = true
			t.ForEach(func(key, member lua.LValue) {
				for _, v := range [...]lua.LValue{key, member} {
					if v.Type() == lua.LTTable || v.Type() == lua.LTUserData {
						values = append(values, v)
					}
				}
			})
		}
		switch held, _ := object[any](v); held := held.(type) {
		case *runtime.Buffer:
			marked[held], marked[held.Base()] = true, true
		case *runtime.Tensor:
			marked[held.Graph()] = true
		case *runtime.Stream, *runtime.Event, *runtime.Kernel, *runtime.Graph:
			marked[held] = true
		}
	}
}
