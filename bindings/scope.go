package bindings

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/runtime"
)

type freer interface{ Free() }

// scope lists the objects that a stretch of the script has made. It does not keep
// them alive, so that garbage is still collected inside a long scope.
type scope struct {
	made      []device.Ticket
	compactAt int
}

func init() { functions["scope"] = runScope }

// made wraps an object that the script has just made, and lists it in the
// innermost scope.
func made(c call, k *class, object freer) *lua.LUserData {
	c.noteSite(object)
	// A runtime that the script opened frees what is left by closing.
	if len(c.scopes) > 1 || c.hosted {
		c.scopes[len(c.scopes)-1].add(ticketOf(object))
	}
	c.weigh(object)
	return c.wrap(k, object)
}

func (s *scope) add(tickets ...device.Ticket) {
	if len(s.made) >= s.compactAt {
		s.made = slices.DeleteFunc(s.made, device.Ticket.Spent)
		s.compactAt = 2*len(s.made) + 1024
	}
	s.made = append(s.made, tickets...)
}

// ticketSet names some objects.
type ticketSet map[device.Ticket]bool

func (set ticketSet) add(objects ...freer) ticketSet {
	for _, object := range objects {
		set[ticketOf(object)] = true
	}
	return set
}

// disown takes objects out of the scopes from the index first on, and returns them.
func (m *Module) disown(first int, objects ticketSet) (taken []device.Ticket) {
	for _, s := range m.scopes[first:] {
		s.made = slices.DeleteFunc(s.made, func(ticket device.Ticket) bool {
			if objects[ticket] {
				taken = append(taken, ticket)
			}
			return objects[ticket]
		})
	}
	return taken
}

// free frees the scope's objects, the newest first, and returns those it spared.
func (s *scope) free(spare ticketSet) (spared []device.Ticket) {
	for _, ticket := range slices.Backward(s.made) {
		if spare[ticket] {
			spared = append(spared, ticket)
		} else {
			ticket.Free()
		}
	}
	clear(s.made)
	s.made = s.made[:0]
	return spared
}

func runScope(c call) int {
	c.arg(1, "body").function()
	inner, spare := &scope{}, ticketSet{}
	c.scopes = append(c.scopes, inner)
	defer func() {
		c.scopes = c.scopes[:len(c.scopes)-1]
		c.scopes[len(c.scopes)-1].add(inner.free(spare)...)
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
func markReachable(marked ticketSet, values []lua.LValue) {
	seen := map[*lua.LTable]bool{}
	for len(values) > 0 {
		v := values[len(values)-1]
		values = values[:len(values)-1]
		if t, ok := v.(*lua.LTable); ok && !seen[t] {
			seen[t] = true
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
			marked.add(held, ownerOf(held))
		case *runtime.Tensor:
			marked.add(graphOf(held))
		case *runtime.Stream, *runtime.Event, *runtime.Kernel, *runtime.Graph:
			marked.add(held.(freer))
		}
	}
}
