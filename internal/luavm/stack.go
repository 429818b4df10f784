package luavm

import lua "github.com/yuin/gopher-lua"

// push doubles the registers when they run out, where gopher-lua adds a fixed number.
func (t *thread) push(values ...lua.LValue) {
	r := t.reg
	if size := r.top + len(values); size > len(r.array) {
		if size > r.maxSize {
			t.failOnValues()
		}
		r.resize(min(2*size, r.maxSize))
	}
	for _, value := range values {
		r.array[r.top] = value
		r.top++
	}
}

func (t *thread) failOnValues() { t.fail("stack overflow (more than %d values)", maxRegisters) }

func (r *registers) resize(size int) {
	array := make([]lua.LValue, size)
	copy(array, r.array[:r.top])
	r.array = array
}

// setTop drops the values from top on, so that they can be collected.
func (t *thread) setTop(top int) {
	clear(t.reg.array[top:max(top, t.reg.top)])
	t.reg.top = top
}

func (t *thread) pop() lua.LValue {
	value := t.reg.array[t.reg.top-1]
	t.setTop(t.reg.top - 1)
	return value
}

// arguments returns those of the running Go function, until the stack next grows.
func (t *thread) arguments() []lua.LValue { return t.reg.array[t.currentFrame.LocalBase:t.reg.top] }

// fullStack is gopher-lua's panic when a stack of segments has no more.
const fullStack = "lua callstack overflow"

// setFrames gives an idle thread room for so many calls, and for a handler's after them.
func (t *thread) setFrames(count int) {
	if s := t.fixed(); len(s.array) != count || cap(s.array) < count+handlerReserve {
		s.array = make([]frame, count, count+handlerReserve)
	}
}

// lend gives a message handler room above calls that may have filled the stack.
// It returns the function that takes the room back.
func (t *thread) lend() (takeBack func()) {
	t.reg.maxSize += handlerReserve * handlerReserve
	var shorten func()
	if s := t.segmented(); s != nil {
		length := len(s.segments)
		s.segments = append(s.segments, make([]*[lua.FramesPerSegment]frame, handlerReserve/lua.FramesPerSegment)...)
		shorten = func() { s.segments = s.segments[:length] }
	} else {
		s, length := t.fixed(), len(t.fixed().array)
		s.array = s.array[:cap(s.array)]
		shorten = func() { s.array = s.array[:length] }
	}
	return func() {
		t.reg.maxSize -= handlerReserve * handlerReserve
		shorten()
	}
}

// unwind abandons the calls above a frame, and the values from base on.
func (t *thread) unwind(to *frame, base int) {
	closeUpvalues(t.state(), base)
	depth := 0
	if to != nil {
		depth = to.Idx + 1
	}
	if s := t.segmented(); s != nil { // gopher-lua's SetSp goes wrong on a segment that is just full
		segment := max(depth-1, 0) / lua.FramesPerSegment
		clear(s.segments[segment+1 : max(segment, int(s.segIdx))+1])
		s.segIdx, s.segSp = uint16(segment), uint8(depth-segment*lua.FramesPerSegment)
	} else {
		t.fixed().sp = depth
	}
	t.currentFrame = to
	t.setTop(base)
	t.forgetCalls()
}

// forgetCalls lets go of the functions whose calls have ended, and so of their upvalues.
func (t *thread) forgetCalls() {
	if t.segmented() == nil {
		for s, i := t.fixed(), t.fixed().sp; i < len(s.array) && s.array[i].Fn != nil; i++ {
			s.array[i].Fn = nil
		}
	}
}

// shrink gives back what an idle thread took for a deep recursion or a long list.
func (t *thread) shrink() {
	if r := t.reg; len(r.array) > 1<<16 && t.currentFrame == nil && r.top < 1<<10 {
		r.resize(1 << 11)
	}
}
