package compiler

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// scopes is what one function has in sight at the point being compiled.
type scopes struct {
	locals  []*lua.DbgLocalInfo // by register
	blocks  []block
	labels  []label
	pending []label // jumps to labels yet to come
}

// block holds the lengths that the lists of scopes had when it opened.
type block struct {
	locals, labels, pending int
	captured                bool // a closure holds one of its locals
}

// label is a place in the code: a label, or a goto or break.
type label struct {
	name     string
	pc, line int
	locals   int  // how many are in scope there
	closes   bool // the jump leaves the scope of a captured local
}

// breakLabel ends each loop. No script can spell it.
const breakLabel = "break"

// notReached is the pc of a label further on.
const notReached = -1

type variableKind string

const (
	local   variableKind = "local"
	upvalue variableKind = "upvalue"
	global  variableKind = "global"
)

// declare brings into scope the locals whose registers were just reserved.
func (f *function) declare(names ...string) {
	if len(f.locals)+len(names) > maxLocals {
		fail(f.line, "function has more than %d local variables", maxLocals)
	}
	for _, name := range names {
		variable := &lua.DbgLocalInfo{Name: name, StartPc: f.here()}
		f.locals = append(f.locals, variable)
		f.proto.DbgLocals = append(f.proto.DbgLocals, variable)
	}
}

// endLocals leaves the first keep locals in scope.
func (f *function) endLocals(keep int) {
	for _, variable := range f.locals[keep:] {
		variable.EndPc = f.here()
	}
	f.locals, f.free = f.locals[:keep], keep
}

// resolve finds a name: a local's register, or an upvalue's index.
func (f *function) resolve(name string) (variableKind, int) {
	for register, variable := range slices.Backward(f.locals) {
		if variable.Name == name {
			return local, register
		}
	}
	if index := slices.Index(f.proto.DbgUpvalues, name); index >= 0 {
		return upvalue, index
	}
	if f.parent == nil {
		return global, 0
	}
	switch kind, register := f.parent.resolve(name); kind {
	case global:
		return global, 0
	case local:
		f.parent.capture(register)
	}
	if len(f.proto.DbgUpvalues) == maxUpvalues {
		fail(f.line, "function has more than %d upvalues", maxUpvalues)
	}
	f.proto.DbgUpvalues = append(f.proto.DbgUpvalues, name)
	return upvalue, len(f.proto.DbgUpvalues) - 1
}

func (f *function) capture(register int) {
	i := len(f.blocks) - 1
	for f.blocks[i].locals > register {
		i--
	}
	f.blocks[i].captured = true
}

func (f *function) openBlock() {
	f.blocks = append(f.blocks, block{locals: len(f.locals), labels: len(f.labels), pending: len(f.pending)})
}

func (f *function) innermost() block { return f.blocks[len(f.blocks)-1] }

func (f *function) closeBlock() {
	b := f.innermost()
	f.endLocals(b.locals)
	if b.captured {
		f.emit(f.line, lua.OP_CLOSE, b.locals, 0, 0)
	}
	for i := b.pending; i < len(f.pending); i++ {
		if jump := &f.pending[i]; jump.locals > b.locals {
			jump.locals, jump.closes = b.locals, jump.closes || b.captured
		}
	}
	f.blocks, f.labels = f.blocks[:len(f.blocks)-1], f.labels[:b.labels]
}

// findLabel returns the index of the innermost label of that name, or -1.
func (f *function) findLabel(name string) int {
	i := len(f.labels) - 1
	for i >= 0 && f.labels[i].name != name {
		i--
	}
	return i
}

// announceLabel puts a label in sight from the start of its block.
func (f *function) announceLabel(name string, line int) {
	if i := f.findLabel(name); i >= f.innermost().labels {
		fail(line, "label '%s' already defined on line %d", name, f.labels[i].line)
	}
	f.remember(&f.labels, label{name: name, pc: notReached, line: line})
}

func (f *function) remember(list *[]label, l label) {
	if len(*list) == maxJumps {
		fail(f.line, "more than %d labels, gotos or breaks are open at once", maxJumps)
	}
	*list = append(*list, l)
}

// jumpTo compiles a goto or a break.
func (f *function) jumpTo(name string) {
	i := f.findLabel(name)
	if i < 0 || f.labels[i].pc == notReached {
		f.remember(&f.pending, label{name: name, pc: f.jump(f.line), line: f.line, locals: len(f.locals)})
		return
	}
	target := f.labels[i]
	if len(f.locals) > target.locals {
		f.emit(f.line, lua.OP_CLOSE, target.locals, 0, 0)
	}
	f.aim(target.pc, f.jump(f.line))
}

// defineLabel compiles a label. One that ends its block is past the scope of
// the block's locals, which is what lets "goto continue" skip their declarations.
func (f *function) defineLabel(name string, endsBlock bool) {
	locals := len(f.locals)
	if endsBlock {
		locals = f.innermost().locals
	}
	f.labels[f.findLabel(name)] = label{name: name, pc: f.here(), line: f.line, locals: locals}
	f.land(name, locals)
}

// land brings the innermost block's pending jumps to a name here.
func (f *function) land(name string, locals int) {
	first, closes := f.innermost().pending, false
	others := slices.DeleteFunc(f.pending[first:], func(jump label) bool {
		if jump.name != name {
			return false
		}
		if jump.locals < locals {
			fail(jump.line, "goto %s jumps into the scope of local '%s'", name, f.locals[jump.locals].Name)
		}
		f.aim(f.here(), jump.pc)
		closes = closes || jump.closes
		return true
	})
	f.pending = f.pending[:first+len(others)]
	if closes {
		f.emit(f.line, lua.OP_CLOSE, locals, 0, 0)
	}
}
