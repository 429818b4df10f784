package cpu

import (
	"encoding/binary"
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/driver/cpu/simt"
)

const (
	// mapFrom is the size from which memory comes straight from the system.
	mapFrom = 64 << 10
	// moveChunk bounds one copy, because Go cannot preempt a goroutine inside it.
	moveChunk = 4 << 20
)

// memory is one allocation.
type memory struct {
	host *backend
	data []byte
	// written is the sanitizer's state. Host memory has none and always counts as
	// written, since the host changes it unseen.
	written *simt.Written
}

func (d *device) Alloc(size int64, kind driver.MemoryKind) (driver.Memory, error) {
	if !d.host.reserve(size) {
		return nil, base.Errorf(base.OutOfMemory, "cannot allocate %s: the host has %s, of which cpu devices hold %s",
			base.FormatSize(size), base.FormatSize(d.host.memory), base.FormatSize(d.host.allocated.Load()))
	}
	data, err := allocate(int(size))
	if err != nil {
		d.host.allocated.Add(-size)
		return nil, base.Errorf(base.OutOfMemory, "the system refuses %s of memory: %w", base.FormatSize(size), err)
	}
	m := &memory{host: d.host, data: data}
	if d.host.sanitize && kind != driver.Host {
		m.written = simt.NewWritten(len(data))
	}
	return m, nil
}

// reserve counts size against the host's memory. A system that overcommits
// would grant more, and end the process when it is touched.
func (b *backend) reserve(size int64) bool {
	for {
		held := b.allocated.Load()
		if size > b.memory-held {
			return false
		}
		if b.allocated.CompareAndSwap(held, held+size) {
			return true
		}
	}
}

func allocate(size int) ([]byte, error) {
	if size >= mapFrom {
		return mapPages(size)
	}
	return alignedBytes(size), nil
}

func alignedBytes(size int) []byte {
	raw := make([]byte, size+driver.Alignment)
	skip := int(-uintptr(unsafe.Pointer(&raw[0])) % driver.Alignment)
	return raw[skip : skip+size : skip+size]
}

func (m *memory) Bytes() []byte {
	if m.written != nil {
		return nil
	}
	return m.data
}

func (*memory) Export() (driver.Handle, error) {
	return driver.Handle{}, base.Errorf(base.Unsupported, "the cpu back end cannot export memory; copy it with buf:to")
}

func (m *memory) Free() {
	if len(m.data) >= mapFrom {
		unmapPages(m.data)
	}
	m.host.allocated.Add(-int64(len(m.data)))
	m.data = nil
}

// resolve finds a range's bytes. One without memory is an empty buffer.
func resolve(r driver.Range) simt.Buffer {
	if r.Memory == nil {
		return simt.Buffer{}
	}
	m := r.Memory.(*memory)
	return simt.Buffer{Bytes: m.data[r.Offset : r.Offset+r.Size], Written: m.written, Offset: int(r.Offset)}
}

func copyBuffer(dst, src simt.Buffer) {
	for at := 0; at < len(dst.Bytes); at += moveChunk {
		copy(dst.Bytes[at:min(at+moveChunk, len(dst.Bytes))], src.Bytes[at:])
	}
	dst.Inherit(src)
}

func fillBuffer(dst simt.Buffer, word uint32) {
	const pattern = 16 << 10 // stays in the first-level cache while it is repeated
	b := dst.Bytes
	if word == 0 {
		for at := 0; at < len(b); at += moveChunk {
			clear(b[at:min(at+moveChunk, len(b))])
		}
	} else {
		binary.LittleEndian.PutUint32(b, word)
		for done := 4; done < len(b); {
			done += copy(b[done:], b[:min(done, pattern)])
		}
	}
	dst.Mark(true)
}
