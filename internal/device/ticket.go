package device

import (
	"weak"
)

// Ticket frees an object without keeping it from the garbage collector. It gives
// the object's memory back at once even if the collector has taken the object,
// which the device would notice only later. Those of one object are equal.
type Ticket interface {
	Free()
	// Spent reports whether Free has nothing left to do.
	Spent() bool
}

// Ticket returns the buffer's.
func (b *Buffer) Ticket() Ticket {
	if b.parent != nil {
		return weakTicket[Buffer, *Buffer]{weak.Make(b)}
	}
	return b.dev.core.Ticket(b.anchor)
}

// Ticket returns the stream's.
func (s *Stream) Ticket() Ticket { return s.dev.core.Ticket(s.anchor) }

// Ticket returns the event's.
func (e *Event) Ticket() Ticket { return e.q.dev.Ticket(e.anchor) }

// Ticket returns the kernel's.
func (k *Kernel) Ticket() Ticket { return weakTicket[Kernel, *Kernel]{weak.Make(k)} }

// Ticket returns that of the handle which has a. It needs no lock.
func (d *Core) Ticket(a *Anchor) Ticket { return ownerTicket{d, a.ownership} }

// ownerTicket stands for an object that holds something on a device.
type ownerTicket struct {
	dev   *Core
	owned *ownership
}

func (t ownerTicket) Free() {
	t.dev.Lock()
	defer t.dev.Unlock()
	t.owned.free()
}

func (t ownerTicket) Spent() bool {
	t.dev.Lock()
	defer t.dev.Unlock()
	return t.owned.freed
}

// weakTicket stands for a view or a kernel, which hold nothing.
type weakTicket[T any, P interface {
	*T
	Free()
}] struct{ object weak.Pointer[T] }

func (t weakTicket[T, P]) Free() {
	if object := t.object.Value(); object != nil {
		P(object).Free()
	}
}

func (t weakTicket[T, P]) Spent() bool { return t.object.Value() == nil }
