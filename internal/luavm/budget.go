package luavm

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Budget limits the memory that several states, and Go code on their behalf,
// hold together. Any goroutine may use it. A nil Budget has no limit.
//
// A state's share is what it could reach at its last census. From then on it may
// allocate a credit, a part of the room that is left, before it takes another.
// So garbage never counts, and the states touch nothing shared between censuses.
type Budget struct {
	limit   int64
	reclaim func()
	used    atomic.Int64 // the states' shares, and the charges

	mu       sync.Mutex
	machines []*machine // replaced, never changed
	// holders counts the states that reach each long string. used has it once.
	holders map[longString]int
}

// Before a refusal the other states take a census too. One that runs has
// answerTime to start on it, since it may be in a host function. One that has
// started, or holds more and so should be the one to stop, has up to verdictTime.
const (
	answerTime  = 100 * time.Millisecond
	verdictTime = 2 * time.Second
)

// NewBudget returns a budget of so many bytes. Before a charge is refused or a
// state stopped, that goroutine calls reclaim, if it is not nil, to release what is unreachable.
func NewBudget(limit int64, reclaim func()) *Budget {
	return &Budget{limit: limit, reclaim: reclaim, holders: map[longString]int{}}
}

// Charge counts bytes that Go code holds, or returns an error of kind
// base.OutOfMemory. L is the state that the calling goroutine runs, or nil.
func (b *Budget) Charge(L *lua.LState, bytes int64) error {
	if b == nil || b.take(bytes) {
		return nil
	}
	if bytes <= b.limit {
		var own *machine
		if L != nil && machineOf(L).budget == b {
			own = machineOf(L)
			own.recountInNeed()
		}
		if b.findRoom(context.Background(), own, func() bool { return b.take(bytes) }) {
			return nil
		}
	}
	return b.refusal(bytes)
}

func (b *Budget) take(bytes int64) bool {
	for {
		used := b.used.Load()
		if bytes > b.limit-used {
			return false
		}
		if b.used.CompareAndSwap(used, used+bytes) {
			return true
		}
	}
}

func (b *Budget) refusal(more int64) error {
	return base.Errorf(base.OutOfMemory, "out of host memory: the script needs about %d bytes, and its MaxMemory is %d",
		b.Used()+min(more, math.MaxInt64/2), b.limit)
}

// Release undoes a Charge.
func (b *Budget) Release(bytes int64) {
	if b != nil {
		b.used.Add(-bytes)
	}
}

// Used returns the bytes that are counted.
func (b *Budget) Used() int64 { return b.used.Load() }

func (b *Budget) members() []*machine {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.machines
}

// findRoom has every state but own counted anew, until fits says that there is room.
func (b *Budget) findRoom(ctx context.Context, own *machine, fits func() bool) bool {
	if fits() {
		return true
	}
	if b.reclaim != nil {
		b.reclaim()
	}
	askedAt := map[*machine]time.Time{}
	for start := time.Now(); !fits(); time.Sleep(time.Millisecond) {
		if !b.askOthers(own, askedAt) || time.Since(start) >= verdictTime || ctx.Err() != nil {
			return fits()
		}
	}
	return true
}

// askOthers asks each state but own for a census, also one that has joined since the last
// round, and reports whether any is worth waiting for. If own would be stopped for lack of
// room, a larger state is asked anew in each round, to be stopped in its place.
func (b *Budget) askOthers(own *machine, askedAt map[*machine]time.Time) (pending bool) {
	var share int64
	var atStake bool
	if own != nil {
		own.asked.Store(false)
		share, atStake = own.share.Load(), own.inAudit.Load()
	}
	for _, m := range b.members() {
		if m == own {
			continue
		}
		auditing := m.inAudit.Load()
		if askedAt[m].IsZero() || atStake && !auditing && m.share.Load() > share {
			askedAt[m] = time.Now()
			m.asked.Store(true)
		}
		m.answerInSleep()
		if asked := m.asked.Load(); auditing || m.inAudit.Load() {
			pending = pending || asked || m.share.Load() > share
		} else if asked {
			pending = pending || time.Since(askedAt[m]) < answerTime
		}
	}
	return pending
}

// account is a state's part in a budget.
type account struct {
	budget *Budget
	// awake is held by the state's user, or while it sleeps by whoever counts it.
	awake   sync.Mutex
	share   atomic.Int64
	asked   atomic.Bool // to take a census
	inAudit atomic.Bool // it is taking one, looking for room, or has been stopped

	credit  int  // bytes to the next census
	scratch int  // bytes that the builtins in progress hold out of a census's sight
	counted bool // it has slept since its last census
	closed  bool
	strings []longString // that its share includes
	admissions
}

func (m *machine) join(b *Budget) {
	m.budget, m.credit = b, 0
	m.awake.Lock()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.machines = append(slices.Clip(b.machines), m)
}

// Sleep promises that nothing touches the state or its values until Wake. Meanwhile
// the other states of its budget can see how much it still holds.
func Sleep(L *lua.LState) {
	if m := machineOf(L); m.budget != nil {
		m.inAudit.Store(false)
		m.awake.Unlock()
	}
}

// Wake ends a Sleep. A new state is awake.
func Wake(L *lua.LState) {
	if m := machineOf(L); m.budget != nil {
		m.awake.Lock()
		m.counted = false
	}
}

// Close closes a state that is awake, and takes it off its budget.
func Close(L *lua.LState) {
	if m := machineOf(L); m.budget != nil && !m.closed {
		b := m.budget
		b.mu.Lock()
		b.machines = slices.DeleteFunc(slices.Clone(b.machines), func(other *machine) bool { return other == m })
		b.mu.Unlock()
		m.publish(0, nil)
		m.counted, m.closed = true, true
		Sleep(L)
	}
	L.Close()
}

func (m *machine) answerInSleep() {
	if m.asked.Load() && m.awake.TryLock() {
		defer m.awake.Unlock()
		if !m.counted {
			m.recountInNeed()
			m.counted = true
		}
		m.asked.Store(false)
	}
}

func (m *machine) setShare(bytes int64) { m.budget.used.Add(bytes - m.share.Swap(bytes)) }

// publish is setShare after a census.
func (m *machine) publish(share int64, strings []longString) {
	b := m.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	change := share - m.share.Swap(share)
	for _, s := range m.strings {
		if b.holders[s]--; b.holders[s] > 0 {
			change += int64(s.length)
		} else {
			delete(b.holders, s)
		}
	}
	for _, s := range strings {
		if b.holders[s]++; b.holders[s] > 1 {
			change -= int64(s.length)
		}
	}
	m.strings = strings
	b.used.Add(change)
}

// recount takes a census, unless the context ends first.
func (m *machine) recount() {
	b := m.budget
	c, ok := m.takeCensus()
	if !ok {
		return
	}
	m.publish(int64(c.bytes+m.scratch), c.strings)
	// All the credits together stay near half of the limit. The last two terms
	// bound the cost of censuses for a script that lives close to it.
	states := int64(max(len(b.members()), 2))
	m.credit = int(min(max((b.limit-b.Used())/(2*states), int64(c.bytes)/8, b.limit/(16*states)), math.MaxInt))
	clear(m.known)
}

// recountInNeed first clears the weak tables.
func (m *machine) recountInNeed() {
	if len(m.weak) > 0 {
		m.collect()
	}
	m.recount()
}

// allocate comes before the state allocates so many bytes, and may end the Call.
func (m *machine) allocate(bytes int) {
	if m.credit -= bytes; m.credit < 0 {
		m.audit(bytes)
	}
}

// hold is allocate for what only the running builtin can reach.
func (m *machine) hold(bytes int) {
	if m.budget != nil {
		m.allocate(bytes)
		m.scratch += bytes
	}
}

// audit ends the Call unless what the script holds, and the bytes to come, fit the budget.
func (m *machine) audit(coming int) {
	b, t := m.budget, threadOf(m.main.G.CurrentThread)
	if b == nil {
		m.credit = math.MaxInt
		return
	}
	if m.nesting == 0 { // there is no Call to end; the next will see to it
		return
	}
	m.inAudit.Store(true)
	if m.recount(); len(m.weak) > 0 && (m.asked.Load() || int64(coming) > b.limit-b.Used()) {
		m.recountInNeed()
	}
	t.Poll()
	share, fits := m.share.Load(), int64(coming) <= b.limit-m.share.Load()
	if fits {
		m.setShare(share + int64(coming))
	}
	m.asked.Store(false)
	if fits && b.findRoom(t.context(), m, func() bool { return b.Used() <= b.limit }) {
		m.inAudit.Store(false)
		return
	}
	m.setShare(share)
	m.credit = 0
	t.Poll()
	panic(abort{t.located(b.refusal(int64(coming)))})
}

// settle follows a Call that started with that share. What the call held only
// for a while must not count against the others when the state cannot answer them.
func (m *machine) settle(before int64) {
	if m.budget != nil && m.nesting == 0 && m.share.Load()-before > m.budget.limit/16 {
		m.recount()
	}
}
