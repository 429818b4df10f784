// Package prepare gets calls of operators ready for a device, whether a stream or a graph is to run them: it converts their
// arguments, says what the device allows, and schedules them into kernels.
package prepare

import (
	"context"
	"sync"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/kernel/front"
	"github.com/gorun-gpu/gorun/internal/ops"
	"github.com/gorun-gpu/gorun/internal/schedule"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// MostDepth is that of a list among options.
const MostDepth = 2

// Source is the text of a function for map.
type Source string

// Args converts arguments for package ops. It leaves buffers and a graph's objects to operand.
func Args(args []any, operand func(any) (any, error)) ([]any, error) {
	var failure error
	var convert func(arg any, depth int) any
	convert = func(arg any, depth int) any {
		switch v := arg.(type) {
		case nil, base.DType, bool, string, ops.Script, ops.Number:
			return v
		case Source:
			return ops.Script(func(args []base.DType, result base.DType) (tensor.Own, error) {
				return front.NumericFromSource(string(v), args, result)
			})
		case *device.Buffer, device.Symbol:
			converted, err := operand(v)
			if failure == nil {
				failure = err
			}
			return converted
		case []any:
			if depth <= MostDepth {
				items := make([]any, len(v))
				for i, item := range v {
					items[i] = convert(item, depth+1)
				}
				return items
			}
		case map[string]any:
			if depth == 1 {
				options := ops.Options{}
				for name, item := range v {
					options[name] = convert(item, depth+1)
				}
				return options
			}
		default:
			if n, ok := device.CopyNumber(v); ok {
				return ops.Number{Value: n}
			}
		}
		return ops.Other(device.DescribeArg(arg))
	}
	converted := convert(args, 0).([]any)
	return converted, failure
}

// Limits returns what a device allows an operator.
func Limits(d *device.Core) ops.Limits {
	card := d.Card()
	limits := ops.Limits{Room: tensor.Room{Device: card.Name}, Host: card.Gang > 0}
	if card.Descriptors && !card.HasPointers() {
		limits.Bytes = card.Limits.BindingRange
	}
	if card.Code == driver.SPIRV && !card.Features[driver.FeatureI64] {
		limits.Lacks = append(limits.Lacks, base.I64, base.U64)
	}
	if card.Code == driver.SPIRV && !card.Features[driver.FeatureF64] {
		limits.Lacks = append(limits.Lacks, base.F64)
	}
	return limits
}

// Schedule plans a program for a device, and makes the kernel of each step. The caller has left the lock.
func Schedule(ctx context.Context, d *device.Core, program *schedule.Program) (*schedule.Plan, map[*schedule.Step]*device.Kernel, error) {
	const firstArchWithBF16 = 80
	card := d.Card()
	plan, err := schedule.Make(ctx, schedule.Device{
		Card: card, Room: Limits(d).Room,
		TensorCores: func(t base.DType) bool { return d.TileTarget().Multiplies(t) },
		BLAS: func(t base.DType) (bool, error) {
			if card.Code != driver.PTX || t == base.BF16 && card.Arch < firstArchWithBF16 {
				return false, nil
			}
			return d.HasBLAS()
		},
	}, program)
	if err != nil {
		return nil, nil, err
	}
	kernels := map[*schedule.Step]*device.Kernel{}
	for _, steps := range [][]schedule.Step{plan.Setup, plan.Steps} {
		for i := range steps {
			s := &steps[i]
			if err := base.FromContext(ctx); err != nil {
				return nil, nil, err
			}
			if s.Kernel != nil {
				if kernels[s], err = opKernels.get(s.Kernel); err != nil {
					return nil, nil, err
				}
			}
			s.Kernel = nil // its constants are large, and have served
		}
	}
	return plan, kernels, nil
}

// kernelCache holds the operators' kernels for the process. Fusion can make any
// number of them, so it starts afresh when it is full.
type kernelCache struct {
	mu      sync.Mutex
	kernels map[string]func() (*device.Kernel, error)
}

var opKernels kernelCache

func (c *kernelCache) get(source *schedule.Kernel) (*device.Kernel, error) {
	const most = 4096
	c.mu.Lock()
	get := c.kernels[source.Key]
	if get == nil {
		if c.kernels == nil || len(c.kernels) >= most {
			c.kernels = map[string]func() (*device.Kernel, error){}
		}
		get = sync.OnceValues(func() (*device.Kernel, error) { return compile(source) })
		c.kernels[source.Key] = get
	}
	c.mu.Unlock()
	return get()
}

func compile(source *schedule.Kernel) (*device.Kernel, error) {
	var block []int
	if source.Block > 0 {
		block = []int{source.Block}
	}
	ir, err := source.Compile()
	if err != nil {
		return nil, err
	}
	return device.KernelOf(ir, source.Name, block)
}
