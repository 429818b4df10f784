package luavm

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

// spelling explains the call of a function that a module lacks. To look for one
// must stay nil, so the last such look is remembered until a call fails.
type spelling struct {
	spelled []spelledTable
	missed  *spelledTable
	name    lua.LString
}

type spelledTable struct {
	table *lua.LTable
	noun  string
	raise func(*lua.LState, error)
}

// Suggest has a script that calls a name which tb lacks meet raise, with an error that
// suggests the nearest. The noun says what tb holds. If raise returns, Lua's own error follows.
func Suggest(L *lua.LState, tb *lua.LTable, noun string, raise func(*lua.LState, error)) {
	const most = 8 // a script may load a module again and again
	s := &machineOf(L).spelling
	s.spelled = append(s.spelled[max(len(s.spelled)+1-most, 0):], spelledTable{tb, noun, raise})
}

func (s *spelling) noteMiss(tb *lua.LTable, key lua.LValue) {
	const longest = 64
	for i := range s.spelled {
		if s.spelled[i].table == tb {
			if name, ok := key.(lua.LString); ok && len(name) <= longest {
				s.missed, s.name = &s.spelled[i], name
			}
		}
	}
}

// suggest follows a call of nil. The last miss is its cause if the callee has that name,
// as in ops.sofmax(x), or the name that was meant, as after local softmax = ops.sofmax.
func (s *spelling) suggest(t *thread) {
	if s.missed == nil {
		return
	}
	var known []string
	for key, _ := s.missed.table.Next(lua.LNil); !isNil(key); key, _ = s.missed.table.Next(key) {
		if name, ok := key.(lua.LString); ok {
			known = append(known, string(name))
		}
	}
	nearest, likely := base.Nearest(string(s.name), known)
	if kind, called := t.currentFrame.operand(compiler.Callee); called == string(s.name) || likely && called == nearest && kind != "field" && kind != "method" {
		s.missed.raise(t.state(), base.Unknown(s.missed.noun, string(s.name), known))
	}
}
