package targets

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/front"
	"github.com/gorun-gpu/gorun/internal/kernel/opt"
	"github.com/gorun-gpu/gorun/internal/kernel/ptx"
	"github.com/gorun-gpu/gorun/internal/kernel/spirv"
	"github.com/gorun-gpu/gorun/internal/testenv"
)

// trial is a specialized kernel, and the way to tell that it runs right.
type trial struct {
	kernel *kernel.Kernel
	check  func(*runner)
}

var trials = sync.OnceValue(func() []trial {
	return slices.Concat(operationTrials(), functionTrials(), memoryTrials(), faultTrials(), groupTrials(), controlTrials(), apartTrials(),
		subgroupTrials(), integerTrials(), wideAtomicTrials(), []trial{largeSharedTrial()})
})

// lua compiles a checked kernel for groups of the given shape.
func lua(name, signature, text string, block ...int) *kernel.Kernel {
	return compile(front.Options{Name: name}, signature, text, block...)
}

func compile(o front.Options, signature, text string, block ...int) *kernel.Kernel {
	k := must(front.FromSource(o.Name, text, signature, nil, o))
	return opt.Specialize(k, [3]int(append(block, 1, 1)), false)
}

// elements has the element type that holds each register type.
var elements = map[kernel.Type]base.DType{
	kernel.I32: base.I32, kernel.U32: base.U32, kernel.I64: base.I64, kernel.U64: base.U64, kernel.F32: base.F32, kernel.F64: base.F64,
}

// number returns v as an element of t.
func number(t base.DType, v float64) uint64 {
	var bytes [8]byte
	must(0, base.PutFloat(t, bytes[:], v))
	return base.Bits(t, bytes[:])
}

func single(v float64) uint64 { return uint64(math.Float32bits(float32(v))) }

func fill(n int, value func(i int) uint64) buffer {
	b := make(buffer, n)
	for i := range b {
		b[i] = value(i)
	}
	return b
}

func TestKernelsRun(t *testing.T) {
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			if v.backend == "vulkan" {
				testenv.Long(t)
			}
			t.Parallel()
			d := open(t, v)
			only := regexp.MustCompile(v.only)
			for _, trial := range trials() {
				if !only.MatchString(trial.kernel.Name) {
					continue
				}
				t.Run(trial.kernel.Name, func(t *testing.T) {
					t.Parallel()
					trial.check(d.load(t, trial.kernel))
				})
			}
		})
	}
}

func tool(t *testing.T, input []byte, path string, args ...string) []byte {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.Command(path, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("%s: %v\n%.2000s%.2000s", path, err, complaints.Bytes(), out)
	}
	return out
}

func features(names string) map[string]bool {
	set := map[string]bool{}
	for _, name := range strings.Fields(names) {
		set[name] = true
	}
	return set
}

const everyType = "f16 bf16 f64 i8 i16 i64 atomic_i64 "

func TestSPIRVIsValid(t *testing.T) {
	t.Parallel()
	validator := testenv.Tool(t, "spirv-val", "install spirv-tools")
	for name, target := range map[string]spirv.Target{
		"bare": {Version: 0x10300, Features: features(everyType), SharedAtomics64: true},
		"full": {
			Version: 0x10600, Features: features(everyType + "subgroups atomic_f32 atomic_f64"), SharedAtomics64: true, SubgroupSize: 32, PushBytes: 256,
			Capabilities: []uint32{capInt8, capInt16, capKeepSpecials, capRoundToNearest, capPackedDot},
			Extensions:   []string{"SPV_KHR_subgroup_uniform_control_flow"}, FullSubgroups: true,
		},
	} {
		for _, trial := range trials() {
			t.Run(name+"/"+trial.kernel.Name, func(t *testing.T) {
				tool(t, must(spirv.Emit(trial.kernel, target)).Code, validator, "--target-env", "vulkan1.1", "-")
			})
		}
	}
}

func TestDisassemblyAssemblesAgain(t *testing.T) {
	t.Parallel()
	assembler := testenv.Tool(t, "spirv-as", "install spirv-tools")
	target := spirv.Target{
		Version: 0x10300, Features: features(everyType + "subgroups atomic_f32 atomic_f64"), SharedAtomics64: true,
		Capabilities: []uint32{capInt8, capKeepSpecials, capPackedDot},
	}
	for _, trial := range trials() {
		code := must(spirv.Emit(trial.kernel, target)).Code
		again := tool(t, []byte(spirv.Disassemble(code)), assembler, "--target-env", "vulkan1.1", "--preserve-numeric-ids", "-o", "-", "-")
		if got, want := spirv.Disassemble(again), spirv.Disassemble(code); got != want || len(again) != len(code) {
			t.Errorf("%s: %d bytes came back as %d, or as other text", trial.kernel.Name, len(code), len(again))
		}
	}
}

// TestPTXIsValid assembles each dialect for the oldest card that ptxas knows, and
// the last also for the newest. Running the kernels puts them through the optimizer.
func TestPTXIsValid(t *testing.T) {
	t.Parallel()
	assembler := testenv.Tool(t, "ptxas", "install conda-forge's cuda-nvcc-tools")
	for _, c := range [][2]int{{50, 75}, {75, 75}, {80, 80}, {90, 90}, {120, 120}} {
		t.Run(fmt.Sprintf("sm_%d", c[0]), func(t *testing.T) {
			if c[0] != 90 {
				testenv.Long(t)
			}
			t.Parallel()
			var module strings.Builder
			for i, trial := range trials() {
				if size := trial.kernel.Subgroup; size != 0 && size != 32 {
					continue
				}
				text := must(ptx.Emit(trial.kernel, ptx.Target{Arch: c[0], Version: 13000})).Text
				if i > 0 {
					_, text, _ = strings.Cut(text, ".address_size 64\n")
				}
				text, _, _ = strings.Cut(text, ".file ")
				module.WriteString(text)
			}
			module.WriteString(".file 1 \"trial\"\n")
			path := filepath.Join(t.TempDir(), "all.ptx")
			must(0, os.WriteFile(path, []byte(module.String()), 0o600))
			tool(t, nil, assembler, "-O0", fmt.Sprintf("-arch=sm_%d", c[1]), path, "-o", path+".cubin")
		})
	}
}
