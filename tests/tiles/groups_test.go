package tiles

import (
	"encoding/binary"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/spirv"
	"github.com/gorun-gpu/gorun/internal/kernel/tile"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/testenv"
)

// groupCard has the matrices that NVIDIA's Vulkan driver lists.
var groupCard = func() tile.Target {
	card := tile.Target{Path: tile.Groups, Chunks: true, Subgroup: 32, Threads: 1024, Shared: 48 << 10, MatrixShared: 8 << 10}
	for elem, depth := range map[base.DType]int{base.F16: 16, base.BF16: 16, base.I8: 32} {
		for threads, sides := range map[int][2]int{0: {16, 16}, 32: {16, 16}, 64: {16, 16}, 128: {32, 16}, 256: {32, 32}} {
			card.Matrices = append(card.Matrices, kernel.MatrixShape{Elem: elem, Rows: sides[0], Columns: sides[1], Depth: depth, Threads: threads})
		}
	}
	return card
}()

var groupDevice = spirv.Target{
	Version: 0x10600, SubgroupSize: 32, PushBytes: 256, NVIDIA: true,
	Features: map[string]bool{"subgroups": true, "f16": true, "bf16": true, "i8": true},
}

// inGroupMatrices returns examples that suit them, and the first random programs that do.
func inGroupMatrices(t *testing.T) []*program {
	list := []*program{attention(base.F16, 77, 64, 64, 64), attention(base.BF16, 150, 128, 64, 64), twoProducts(0), twoProducts(3), rounding(base.F16), rounding(base.BF16)}
	for seed, want := *firstSeed, len(list)+*count; len(list) < want; seed++ {
		if p := generate(seed, 128, true); kernel.Calls(p.specialized(t, groupCard).Body, kernel.MatrixProduct) {
			list = append(list, p)
		}
	}
	return list
}

func TestGroupMatricesAgreeInTheModel(t *testing.T) {
	for _, p := range inGroupMatrices(t) {
		t.Run(p.name, func(t *testing.T) {
			if !kernel.Calls(p.specialized(t, groupCard).Body, kernel.MatrixProduct) {
				t.Fatal("the kernel has no product of a whole group")
			}
			p.runOnModel(t, groupCard)
		})
	}
}

func TestGroupMatricesAreValidSPIRV(t *testing.T) {
	validator := testenv.Tool(t, "spirv-val", "install conda-forge's spirv-tools")
	if exec.Command(validator, "--target-env", "vulkan1.4", "--version").Run() != nil {
		testenv.Missing(t, "recent-spirv-val", "install conda-forge's spirv-tools")
	}
	for _, p := range inGroupMatrices(t) {
		k, path := p.specialized(t, groupCard), filepath.Join(t.TempDir(), "kernel.spv")
		k.Gated = true
		rig.Check(os.WriteFile(path, rig.Must(spirv.Emit(k, groupDevice)).Code, 0o600))
		if report, err := exec.Command(validator, "--target-env", "vulkan1.3", path).CombinedOutput(); err != nil {
			t.Errorf("%s: %s\n%s", p.name, report, p.text)
		}
	}
}

func TestHalvesOfBothKindsStayApartInSPIRV(t *testing.T) {
	p := &program{name: "both", signature: "f32[][], const f16[][], const bf16[][]", text: `function(y, a, b)
  local u, v = tile.load(a, 0, 0, 32, 32), tile.load(b, 0, 0, 32, 32)
  tile.store(y, 0, 0, tile.dot(u, u, tile.dot(v, v)))
end`}
	text := spirv.Disassemble(rig.Must(spirv.Emit(p.specialized(t, groupCard), groupDevice)).Code)
	for _, want := range []string{"OpTypeFloat 16\n", "OpTypeFloat 16 BFloat16KHR\n"} {
		if !strings.Contains(text, want) {
			t.Errorf("the module lacks %q", want)
		}
	}
}

// groupState is what the model has of a group's matrices. The first thread has them all.
type groupState struct {
	matrices map[*kernel.Matrix]matrix
	opened   bool // the next If is a function
	function []kernel.Stmt
	inputs   []float64
	result   float64
}

func (t *thread) callFunction(inputs ...float64) float64 {
	before := slices.Clone(t.vars)
	t.inputs = inputs
	t.list(t.function)
	t.vars = before
	return t.result
}

// onGroup reports false for a primitive that is not a whole group's.
func (t *thread) onGroup(s *kernel.Intrinsic) bool {
	operand := func(i int) matrix { return t.matrices[s.Matrices[i]] }
	set := func(f func(r, c int) float64) {
		m := s.Matrices[0]
		t.matrices[m] = newMatrix(m.Rows, m.Columns, func(r, c int) float64 { return rounded(m.Elem, f(r, c)) })
	}
	if t.id != 0 && len(s.Matrices) > 0 {
		return true
	}
	switch s.Op {
	case kernel.OpenFunction:
		t.opened = true
	case kernel.FunctionInputs:
		for i, v := range s.Dst {
			t.set(v, fromFloat(v.Type, t.inputs[i]))
		}
	case kernel.FunctionResult:
		t.result = toFloat(s.Args[0].Type, t.eval(s.Args[0]))
	case kernel.ClearMatrix:
		set(func(int, int) float64 { return 0 })
	case kernel.ConvertMatrix:
		set(func(r, c int) float64 {
			if v := operand(1).at(r, c); s.Matrices[0].Elem == base.BF16 { // as NVIDIA's driver does
				return float64(math.Float32frombits(math.Float32bits(float32(v)) &^ 0xffff))
			}
			return operand(1).at(r, c)
		})
	case kernel.MatrixProduct:
		a, b := operand(1), operand(2)
		set(func(r, c int) float64 {
			sum := operand(3).at(r, c)
			for i := range a.columns {
				sum += a.at(r, i) * b.at(i, c)
			}
			return sum
		})
	case kernel.MapMatrix:
		set(func(r, c int) float64 {
			inputs := []float64{float64(r), float64(c)}
			for i := range s.Matrices[1:] {
				inputs = append(inputs, operand(1+i).at(r, c))
			}
			return t.callFunction(inputs...)
		})
	case kernel.ReduceMatrix:
		m, down := operand(1), s.Imm[0]
		lines := newMatrix(max(m.rows*(1-down), 1), max(m.columns*down, 1), func(r, c int) float64 {
			v := m.at(r, c)
			for i := 1; i < m.rows*down+m.columns*(1-down); i++ {
				v = t.callFunction(m.at(r+i*down, c+i*(1-down)), v)
			}
			return v
		})
		set(lines.at)
	case kernel.LoadFragment:
		elem := s.Matrices[0].Elem
		set(func(r, c int) float64 {
			word, i := t.fragmentPlace(s, r, c)
			return part(elem, uint64(t.anyone().readShared(word)), i)
		})
	case kernel.StoreFragment:
		m, elem := operand(0), s.Matrices[0].Elem
		for i, per := 0, 4/elem.Size(); i < len(m.values); i += per {
			var data [4]byte
			for j, v := range m.values[i : i+per] {
				rig.Check(base.PutFloat(elem, data[j*elem.Size():], v))
			}
			word, _ := t.fragmentPlace(s, i/m.columns, i%m.columns)
			t.anyone().writeShared(word, binary.LittleEndian.Uint32(data[:]))
		}
	default:
		return false
	}
	return true
}

// anyone stands for the thread, of the driver's choosing, that moves an element of a matrix.
func (t *thread) anyone() *thread { return &thread{model: t.model, id: -1} }

// fragmentPlace returns the word of shared memory that has an element of a matrix, and its place in that.
func (t *thread) fragmentPlace(s *kernel.Intrinsic, r, c int) (word, i int) {
	if s.Imm[1] == 1 {
		r, c = c, r
	}
	per := 4 / s.Matrices[0].Elem.Size()
	return t.sharedChunk(s.Refs[0]) + r*s.Imm[0] + c/per, c % per
}
