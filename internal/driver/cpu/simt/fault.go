package simt

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// fault is what goes into the fault record.
type fault struct {
	found           bool
	batch           uint64
	lane            int
	kind            kernel.Fault
	site, otherSite int
	index           int64
	length          int
}

// report keeps a machine's first fault, since later ones may only follow from
// it. Among a batch's accesses out of bounds it keeps the lowest thread's first.
func (m *machine) report(f fault) {
	old := &m.fault
	bothBounds := f.kind == kernel.OutOfBounds && old.kind == kernel.OutOfBounds
	if !old.found || bothBounds && old.batch == m.batch && f.lane < old.lane {
		f.found, f.batch = true, m.batch
		m.fault = f
	}
}

// publishing orders the streams that share a fault record.
var publishing sync.Mutex

// publish fills in the record unless it holds a fault. The tag goes last, so a
// host that sees it sees the rest.
func (f *fault) publish(record, args []byte) {
	publishing.Lock()
	defer publishing.Unlock()
	words := elements[uint32](record)
	if atomic.LoadUint32(&words[kernel.FaultTag]) != 0 {
		return
	}
	values := [...]uint32{
		kernel.FaultTag:       binary.LittleEndian.Uint32(args[kernel.ArgTag:]),
		kernel.FaultProgram:   binary.LittleEndian.Uint32(args[kernel.ArgProgram:]),
		kernel.FaultKind:      uint32(f.kind),
		kernel.FaultSite:      uint32(f.site),
		kernel.FaultIndexLow:  uint32(f.index),
		kernel.FaultIndexHigh: uint32(f.index >> 32),
		kernel.FaultLength:    uint32(f.length),
		kernel.FaultOtherSite: uint32(f.otherSite),
	}
	for i := len(values) - 1; i >= kernel.FaultTag; i-- {
		atomic.StoreUint32(&words[i], values[i])
	}
}
