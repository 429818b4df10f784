package luavm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

const (
	minRegisters = 128
	// maxTailCalls bounds frame.TailCall, since tracebacks take a step for each.
	maxTailCalls = 1000
)

// ensure makes room for size registers. It may move them.
func (t *thread) ensure(size int) {
	if size > len(t.reg.array) {
		t.grow(size)
	}
}

func (t *thread) grow(size int) {
	limit := max(t.reg.maxSize, maxRegisters)
	if size > limit {
		t.fail("stack overflow (more than %d values)", limit)
	}
	t.reg.resize(min(2*size, limit))
}

func (r *registers) resize(size int) {
	array := make([]lua.LValue, size)
	copy(array, r.array)
	r.array = array
}

// setTop drops the values above top, so that they can be collected. Slots that
// it uncovers hold Go's nil, and must be written before they are read.
func (r *registers) setTop(top int) {
	for i := r.top - 1; i >= top; i-- {
		r.array[i] = nil
	}
	r.top = top
}

func (t *thread) push(values ...lua.LValue) {
	r := t.reg
	t.ensure(r.top + len(values))
	for _, value := range values {
		r.array[r.top] = value
		r.top++
	}
}

func (t *thread) pop() lua.LValue {
	value := t.reg.array[t.reg.top-1]
	t.reg.setTop(t.reg.top - 1)
	return value
}

// arguments returns those of the running Go function, until the stack next grows.
func (t *thread) arguments() []lua.LValue { return t.reg.array[t.currentFrame.LocalBase:t.reg.top] }

// pushFrame returns a new frame with only Idx and Parent set. Frames never move.
func (m *machine) pushFrame(t *thread) *frame {
	depth := 0
	if t.currentFrame != nil {
		depth = t.currentFrame.Idx + 1
	}
	var cf *frame
	if s := t.segmented(); s != nil && depth < maxFrames+m.reserve {
		s.advance()
		cf = &s.segments[s.segIdx][s.segSp]
		s.segSp++
		s.advance() // gopher-lua's SetSp goes wrong on a segment that is just full
	} else if s == nil && depth < t.fixed().limit(m.reserve > 0) {
		cf = &t.fixed().array[depth]
		t.fixed().sp++
	} else {
		t.fail("stack overflow")
	}
	cf.Idx, cf.Parent = depth, t.currentFrame
	return cf
}

// limit keeps the last frames for a message handler.
func (s *fixedFrames) limit(inHandler bool) int {
	if inHandler {
		return len(s.array)
	}
	return len(s.array) - len(s.array)/32
}

func (s *segmentedFrames) advance() {
	if s.segSp == lua.FramesPerSegment {
		s.nextSegment()
	}
}

func (s *segmentedFrames) nextSegment() {
	s.segIdx++
	s.segSp = 0
	// The spare ones are for frames that gopher-lua pushes.
	if spare := 2; int(s.segIdx)+spare >= len(s.segments) {
		s.segments = append(s.segments, make([]*[lua.FramesPerSegment]frame, len(s.segments)+spare)...)
	}
	if s.segments[s.segIdx] == nil {
		s.segments[s.segIdx] = new([lua.FramesPerSegment]frame)
	}
}

func (t *thread) popFrame() {
	if s := t.segmented(); s == nil {
		t.fixed().sp--
	} else if s.segSp > 0 {
		s.segSp--
	} else {
		s.segIdx--
		s.segSp = lua.FramesPerSegment - 1
	}
	t.currentFrame.Fn = nil
	t.currentFrame = t.currentFrame.Parent
}

// frameSize is how many registers a Lua function uses.
func frameSize(proto *lua.FunctionProto) int {
	if proto.IsVarArg&compiler.Ours == 0 {
		// gopher-lua's compiler leaves the variables of loops out of its count.
		return max(int(proto.NumUsedRegisters), min(len(proto.DbgLocals), 200)) + 3
	}
	return int(proto.NumUsedRegisters)
}

// enter starts a call of the value at base, whose arguments reach to the top.
func (m *machine) enter(t *thread, base, nresults int) *frame {
	fn := t.callable(base)
	if !fn.IsG {
		t.ensure(t.reg.top + frameSize(fn.Proto) + int(fn.Proto.NumParameters))
	}
	cf := m.pushFrame(t)
	cf.Base, cf.ReturnBase, cf.NRet, cf.TailCall = base, base, nresults, 0
	t.currentFrame = cf
	t.begin(cf, fn)
	return cf
}

// replace makes the tail call of the Lua function at base, in cf's place.
func (t *thread) replace(cf *frame, base int) {
	r := t.reg
	fn := r.array[base].(*lua.LFunction)
	t.ensure(r.top + frameSize(fn.Proto) + int(fn.Proto.NumParameters))
	t.closeFrame(cf)
	r.setTop(cf.Base + copy(r.array[cf.Base:], r.array[base:r.top]))
	cf.TailCall = min(cf.TailCall+1, maxTailCalls)
	t.begin(cf, fn)
}

// callable returns the function at base, after it has put any __call there.
func (t *thread) callable(base int) *lua.LFunction {
	if fn, ok := t.reg.array[base].(*lua.LFunction); ok {
		return fn
	}
	callee := t.reg.array[base]
	handler, ok := t.metamethod(callee, "__call").(*lua.LFunction)
	if !ok {
		t.failOn("call", callee, base)
	}
	t.push(nil)
	copy(t.reg.array[base+1:t.reg.top], t.reg.array[base:])
	t.reg.array[base] = handler
	return handler
}

// begin lays out the arguments as gopher-lua does: a function with "..." has
// its named parameters copied above the rest, and its registers start there.
func (t *thread) begin(cf *frame, fn *lua.LFunction) {
	r := t.reg
	cf.Fn, cf.Pc, cf.LocalBase, cf.NArgs = fn, 0, cf.Base+1, r.top-cf.Base-1
	if fn.IsG {
		return
	}
	proto := fn.Proto
	rest := cf.LocalBase + int(proto.NumParameters)
	for ; r.top < rest; r.top++ {
		r.array[r.top] = lua.LNil
	}
	if proto.IsVarArg&lua.VarArgIsVarArg != 0 {
		named := r.array[cf.LocalBase:rest]
		cf.LocalBase = r.top
		arg := r.top + copy(r.array[r.top:], named)
		clear(named)
		r.array[arg] = lua.LNil
		if proto.IsVarArg&lua.VarArgNeedsArg != 0 {
			extra := newTable(0, 1)
			tableOf(extra).array = slices.Clone(r.array[rest:r.top])
			extra.RawSetString("n", lua.LNumber(r.top-rest))
			r.array[arg] = extra
		}
	}
	r.setTop(cf.LocalBase + frameSize(proto))
}

// leave ends the current call with the count results from first on. They
// become the top of the stack, cut or filled to the number that was asked for.
func (t *thread) leave(first, count int) {
	r, cf := t.reg, t.currentFrame
	want := cf.NRet
	if want == lua.MultRet {
		want = count
	}
	t.ensure(cf.ReturnBase + want)
	results := r.array[cf.ReturnBase : cf.ReturnBase+want]
	for i := range results {
		if i < count {
			results[i] = r.array[first+i]
		} else {
			results[i] = lua.LNil
		}
	}
	r.setTop(cf.ReturnBase + want)
	t.popFrame()
}

// capture returns the open upvalue of a register.
func (t *thread) capture(index int) *lua.Upvalue {
	link := &t.uvcache
	for *link != nil && (*link).index < index {
		link = &(*link).next
	}
	if *link == nil || (*link).index != index {
		*link = &upvalue{next: *link, reg: t.reg, index: index}
	}
	return (*link).public()
}

func (t *thread) closeFrame(cf *frame) {
	if len(cf.Fn.Proto.FunctionPrototypes) > 0 {
		t.closeUpvalues(cf.LocalBase)
	}
}

// closeUpvalues moves the variables from a register on into their upvalues.
func (t *thread) closeUpvalues(from int) {
	link := &t.uvcache
	for *link != nil && (*link).index < from {
		link = &(*link).next
	}
	for u := *link; u != nil; u = *link {
		*link = u.next
		*u = upvalue{value: u.reg.array[u.index], closed: true}
	}
}

// unwind abandons the calls above a frame, and the values from base on.
func (t *thread) unwind(to *frame, base int) {
	t.closeUpvalues(base)
	for t.currentFrame != to {
		t.popFrame()
	}
	t.reg.setTop(base)
}

// shrink gives back what an idle thread took for a deep recursion or a long list.
func (t *thread) shrink() {
	if r := t.reg; len(r.array) > 1<<16 && t.currentFrame == nil && r.top < 1<<10 {
		r.resize(1 << 11)
	}
}
