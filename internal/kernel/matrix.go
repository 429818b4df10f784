package kernel

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Only package tile uses the primitives of this file.

// These move chunks: 16 bytes of any elements, at an address that is a multiple of 16. Each does
// so only where its last operand, a Bool, holds.
var (
	// LoadChunk reads four words of a buffer, which are otherwise of no use. StoreChunk writes them.
	LoadChunk  = &Primitive{Name: "load_chunk", Uses: []Use{Reading}, Effort: 16, Typed: takes(4, 1)}
	StoreChunk = &Primitive{Name: "store_chunk", Uses: []Use{Writing}, Effort: 16, Typed: takes(0, 5)}
	// CopyAhead starts to copy Imm[0] bytes, a chunk or a word, from a buffer to shared memory, its
	// first Ref. Otherwise it writes zeros.
	CopyAhead = &Primitive{Name: "copy_ahead", Uses: []Use{Writing, Reading}, Feature: "sm_80", Effort: 16, Typed: takes(0, 1)}
	// CommitCopies makes a batch of the thread's copies since the last one. AwaitCopies waits
	// for all its batches but the latest Imm[0].
	CommitCopies = &Primitive{Name: "commit_copies", Effect: true, Feature: "sm_80", Typed: takes(0, 0)}
	AwaitCopies  = &Primitive{Name: "await_copies", Effect: true, Feature: "sm_80", Typed: takes(0, 0)}
)

// These are for CUDA's tensor cores. Halves are 16-bit floats, two to a U32, the first in its
// low bits; Imm[0] is then their type. The PTX ISA defines each fragment.
var (
	// PackHalves rounds two F32 to halves. Every GPU has it.
	PackHalves = &Primitive{Name: "pack_halves", Effort: 1, Typed: takes(1, 2)}
	// LoadBlocks is ldmatrix of four blocks of 8 x 8 halves, transposed if Imm[0] is 1.
	LoadBlocks = &Primitive{Name: "load_blocks", Scope: WholeSubgroup, Uses: []Use{Reading}, Feature: "sm_75", Effort: 2, Typed: takes(4, 0)}
	// WarpProduct is mma.sync of 16 x 8 sums, 16 halves or 32 i8 deep. Its operands are the four
	// sums, four words of the left factor and two of the right.
	WarpProduct = &Primitive{Name: "warp_product", Scope: WholeSubgroup, Feature: "sm_75", Effort: 2, Multiplies: true, Typed: takes(4, 10)}

	// SharedAddress gives the address of its Ref in shared memory.
	SharedAddress = &Primitive{Name: "shared_address", Same: WholeGroup, Uses: []Use{Reading}, Typed: takes(1, 0)}
	// FenceShared comes between a thread's writes to shared memory and the barrier after which
	// a WarpgroupProduct reads them.
	FenceShared = &Primitive{Name: "fence_shared", Effect: true, Feature: WarpgroupFeature, Typed: takes(0, 0)}
	// WarpgroupProduct starts a wgmma of 64 rows, 16 halves deep, with a WarpgroupForm. After the
	// sums come the left factor, as four words or the two of a descriptor, and the right one's descriptor.
	WarpgroupProduct = &Primitive{
		Name: "warpgroup_product", Scope: WholeGroup, Effect: true, InPlace: true, Feature: WarpgroupFeature, Effort: 16, Multiplies: true,
		Typed: func(s *Intrinsic) bool { return slices.Contains([]int{4, 6}, len(s.Args)-len(s.Dst)) },
	}
	// FenceSums comes between other accesses to registers and the products that use them.
	FenceSums = &Primitive{Name: "fence_sums", Scope: WholeGroup, Effect: true, InPlace: true, Feature: WarpgroupFeature, Typed: keepsAll}
	// CommitProducts and AwaitProducts are to products what the like are to copies. The sums of
	// a batch may be read only after it has been waited for.
	CommitProducts = &Primitive{Name: "commit_products", Scope: WholeGroup, Effect: true, Feature: WarpgroupFeature, Typed: takes(0, 0)}
	AwaitProducts  = &Primitive{Name: "await_products", Scope: WholeGroup, Effect: true, InPlace: true, Feature: WarpgroupFeature, Typed: keepsAll}
)

// WarpgroupFeature is the one architecture that has wgmma. Later ones lack it.
const WarpgroupFeature = "sm_90a"

// WarpgroupForm has the constants of a WarpgroupProduct.
type WarpgroupForm struct {
	Elem base.DType
	// Adds says that the product is added to the sums, and does not replace them.
	Adds bool
	// These say that a factor's rows in shared memory run across the depth, not along it.
	LeftAcross, RightAcross bool
}

// Imm returns f as an Intrinsic has it: the type, and then 0 or 1 for each flag.
func (f WarpgroupForm) Imm() []int {
	imm := []int{int(f.Elem)}
	for _, flag := range []bool{f.Adds, f.LeftAcross, f.RightAcross} {
		imm = append(imm, int(ConstBool(flag).Bits))
	}
	return imm
}

// Matrix is a variable that holds one of Vulkan's cooperative matrices. Only the driver
// knows which thread of its Scope has which element.
type Matrix struct {
	Elem          base.DType
	Rows, Columns int
	Role          Role
	Scope         Scope
}

// Role is the operand of a product that a Matrix can be. The numbers are SPIR-V's.
type Role uint8

// The roles.
const (
	LeftFactor Role = iota
	RightFactor
	Sums
)

// MatrixShape is a product of cooperative matrices that a device has. Its sums are of the
// register type of Elem.
type MatrixShape struct {
	Elem                 base.DType
	Rows, Columns, Depth int
	// Threads is 0 for the matrices of a subgroup. Otherwise they are those of a group of that
	// size, and may have any multiples of these sides.
	Threads int
}

// These work on the cooperative matrices of a subgroup. The first is the one that they set, if any.
var (
	ClearFragment = &Primitive{Name: "clear_fragment", Scope: WholeSubgroup, Effect: true, Effort: 8, Typed: takes(0, 0)}
	// LoadFragment reads shared memory from its Ref on, in lines that are Imm[0] words apart: rows,
	// or columns if Imm[1] is 1. StoreFragment writes it so. Each line starts at a chunk. Both serve a whole group's matrices too.
	LoadFragment  = &Primitive{Name: "load_fragment", Scope: WholeSubgroup, Effect: true, Uses: []Use{Reading}, Effort: 4, Typed: takes(0, 0)}
	StoreFragment = &Primitive{Name: "store_fragment", Scope: WholeSubgroup, Uses: []Use{Writing}, Effort: 8, Typed: takes(0, 0)}
	// FragmentProduct is the product of the second and the third, plus the fourth.
	FragmentProduct = &Primitive{Name: "fragment_product", Scope: WholeSubgroup, Effect: true, Effort: 4, Multiplies: true, Typed: takes(0, 0)}
)

// These work on the matrices of a whole group, which VK_NV_cooperative_matrix2 has. The first is
// the one that they set, if any.
var (
	ClearMatrix = onMatrices("clear_matrix")
	// ConvertMatrix copies the second, or makes a factor of it if it has sums.
	ConvertMatrix = onMatrices("convert_matrix")
	// MatrixProduct is as FragmentProduct is.
	MatrixProduct = &Primitive{Name: "matrix_product", Scope: WholeGroup, Effect: true, Effort: 256, Multiplies: true, Typed: takes(0, 0)}
	// MapMatrix makes each element with the latest function, from its row, its column and the
	// elements of the other matrices.
	MapMatrix = onMatrices("map_matrix")
	// ReduceMatrix fills each row with what the latest function makes of that row of the second,
	// pair by pair. If Imm[0] is 1 it does so with columns.
	ReduceMatrix = onMatrices("reduce_matrix")
)

// A function for the driver to call is an If on the result of OpenFunction, so that passes need know
// nothing of it. Its body has a FunctionInputs, and then a FunctionResult. What it assigns is lost after it.
var (
	OpenFunction   = &Primitive{Name: "open_function", Effect: true, Typed: takes(1, 0)}
	FunctionInputs = &Primitive{Name: "function_inputs", Effect: true, Typed: func(s *Intrinsic) bool { return len(s.Args) == 0 }}
	FunctionResult = &Primitive{Name: "function_result", Effect: true, Typed: takes(0, 1)}
)

func onMatrices(name string) *Primitive {
	return &Primitive{Name: name, Scope: WholeGroup, Effect: true, Effort: 128, Typed: takes(0, 0)}
}

func takes(results, operands int) func(*Intrinsic) bool {
	return func(s *Intrinsic) bool { return len(s.Dst) == results && len(s.Args) == operands }
}

func keepsAll(s *Intrinsic) bool { return len(s.Dst) == len(s.Args) }
