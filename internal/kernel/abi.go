package kernel

import "github.com/gorun-gpu/gorun/internal/base"

// A launch hands a kernel its buffers and one block of little-endian argument
// bytes. The buffers are the buffer parameters in order, and then the fault
// record if Layout.Faults is set; in SPIR-V they are bindings 0, 1, ... of set
// 0. The block starts with these 32-bit words.
const (
	// ArgTag is never zero. It tells which launch a fault belongs to.
	ArgTag = 0
	// ArgProgram tells which kernel a fault belongs to.
	ArgProgram = 4
	// ArgGroupBase is three words that are added to the hardware's group id, so
	// that a grid past the device's limit can run as several launches.
	ArgGroupBase = 8
	// ArgGroupCount is three words: the size of the whole grid.
	ArgGroupCount = 20

	// ArgZero is always zero, which a driver's compiler cannot know.
	ArgZero = 32

	argHeaderSize = 36
)

// The fault record is eight 32-bit words that the host can read. The thread
// that swaps FaultTag from zero to ArgTag fills in the others, so the first
// fault stays until the host clears it.
const (
	FaultTag       = iota
	FaultProgram   // ArgProgram
	FaultKind      // a Fault
	FaultSite      // an index in Kernel.Sites
	FaultIndexLow  // the index, extended to 64 bits by its type's sign
	FaultIndexHigh //
	FaultLength    // the memory's length; for MissedBarrier, how many threads came
	FaultOtherSite // Race: the site of the earlier access

	// FaultRecordSize is the record's size in bytes.
	FaultRecordSize = 32
)

// Fault is the kind of a kernel fault. All but the first need the sanitizer.
type Fault uint32

// The faults.
const (
	OutOfBounds Fault = iota
	Race
	Unwritten
	MissedBarrier
)

// Layout gives the byte offsets within the argument block.
type Layout struct {
	Size   int
	Params []Place // one for each of Kernel.Params
	// Faults says that the kernel takes the fault record.
	Faults bool
	// FaultAddress is where the record's address goes, in a layout with addresses.
	FaultAddress int
}

// Place locates one parameter in the argument block.
type Place struct {
	// Value holds a scalar in its register type, or a buffer's length as an I32.
	Value int
	// Address holds a buffer's 64-bit address, in a layout with addresses.
	Address int
	// Skip holds, in a layout without addresses, a U32 count of elements to add
	// to each index: the distance from the aligned binding to the view's start.
	// The cpu back end binds exact ranges, and does not read it.
	Skip int
}

// Layout lays out the argument block. PTX takes buffers as addresses; SPIR-V
// and the cpu back end take them as bindings. A sanitized kernel takes the fault
// record even when it has no checked access.
func (k *Kernel) Layout(addresses, sanitized bool) Layout {
	l := Layout{Size: argHeaderSize, Params: make([]Place, len(k.Params)), Faults: sanitized || k.checked()}
	take := func(size int) int {
		at := base.AlignUp(l.Size, size)
		l.Size = at + size
		return at
	}
	if addresses && l.Faults {
		l.FaultAddress = take(8)
	}
	for i, p := range k.Params {
		switch {
		case p.Memory == nil && Register(p.Type).Is64():
			l.Params[i].Value = take(8)
		case p.Memory == nil:
			l.Params[i].Value = take(4)
		case addresses:
			l.Params[i] = Place{Address: take(8), Value: take(4)}
		default:
			l.Params[i] = Place{Skip: take(4), Value: take(4)}
		}
	}
	return l
}

func (k *Kernel) checked() (found bool) {
	Walk(k.Body, func(s Stmt) {
		switch s := s.(type) {
		case *Load:
			found = found || s.Checked
		case *Store:
			found = found || s.Checked
		case *Atomic:
			found = found || s.Checked
		}
	})
	return found
}
