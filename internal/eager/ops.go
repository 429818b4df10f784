// Package eager runs the plans of package ops on a stream, and makes their kernels,
// which graphs use too.
package eager

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/ops"
)

// Op is Stream.Op.
func Op(ctx context.Context, s *device.Stream, name string, args []any) ([]*device.Buffer, error) {
	if err := s.Enter(); err != nil {
		return nil, err
	}
	d := s.Device().Core()
	defer d.Unlock()
	converted, err := Args(args, func(arg any) (any, error) { return bufferOperand(d, arg) })
	if err != nil {
		return nil, base.Prefix(err, "%s", name)
	}
	plan, err := device.Local[planCache](d).take(d, name, converted)
	if err != nil {
		return nil, err
	}
	defer plan.release()
	if s.Queue().Closed() {
		return nil, device.FreedError("stream")
	}
	results, err := runPlan(ctx, s, plan.Plan, plan.kernels)
	return results, base.Prefix(err, "%s", name)
}

// Args converts arguments for package ops. It leaves buffers and a graph's objects to operand.
func Args(args []any, operand func(any) (any, error)) ([]any, error) { return opArgs(args, 0, operand) }

func opArgs(args []any, depth int, operand func(any) (any, error)) (converted []any, err error) {
	converted = make([]any, len(args))
	for i, arg := range args {
		switch v := arg.(type) {
		case nil, base.DType, ops.MatmulOptions:
			converted[i] = v
		case *device.Buffer, device.Symbol:
			converted[i], err = operand(v)
		default:
			if n, ok := device.CopyNumber(v); ok {
				converted[i] = ops.Number{Value: n}
			} else if items, ok := v.([]any); ok && depth == 0 {
				converted[i], err = opArgs(items, depth+1, operand)
			} else {
				converted[i] = ops.Other(device.DescribeArg(v))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func bufferOperand(d *device.Core, arg any) (any, error) {
	b, ok := arg.(*device.Buffer)
	if !ok {
		return nil, base.Invalidf("got %s, want a buffer or a number; Graph.Op takes those", device.DescribeArg(arg))
	}
	if err := d.CheckBuffer(b, false); err != nil {
		return nil, err
	}
	a := &ops.Array{Type: b.Type(), Shape: make([]ops.Size, len(b.Axes())), Ref: b}
	for i, n := range b.Axes() {
		a.Shape[i].Max = n
	}
	return a, nil
}

// Plan makes a plan and the kernel of each step, with the lock let go.
func Plan(d *device.Core, build func(ops.Device) (*ops.Plan, error)) (*ops.Plan, []*device.Kernel, error) {
	d.Leave()
	plan, err := build(ops.Device{
		Card: d.Card(), Backend: d.Info().Backend, Interpreted: d.Card().Code == driver.IR && !d.Config().Sanitize,
		BLAS: d.HasBLAS, TensorCores: func(t base.DType) bool { return d.TileTarget().Multiplies(t) },
	})
	var kernels []*device.Kernel
	for i := 0; err == nil && i < len(plan.Steps); i++ {
		var k *device.Kernel
		if plan.Steps[i].Gemm == nil {
			k, err = opKernels.get(plan.Steps[i].Kernel)
		}
		kernels = append(kernels, k)
	}
	return plan, kernels, cmp.Or(d.Rejoin(), err)
}

// kernelCache holds the operators' kernels for the process. Fusion can make any
// number of them, so it starts afresh when it is full.
type kernelCache struct {
	mu      sync.Mutex
	kernels map[ops.Kernel]func() (*device.Kernel, error)
}

var opKernels kernelCache

func (c *kernelCache) get(source ops.Kernel) (*device.Kernel, error) {
	const most = 4096
	c.mu.Lock()
	get := c.kernels[source]
	if get == nil {
		if c.kernels == nil || len(c.kernels) >= most {
			c.kernels = map[ops.Kernel]func() (*device.Kernel, error){}
		}
		get = lazyOpKernel(source)
		c.kernels[source] = get
	}
	c.mu.Unlock()
	return get()
}

func lazyOpKernel(source ops.Kernel) func() (*device.Kernel, error) {
	return sync.OnceValues(func() (*device.Kernel, error) {
		var block []int
		if source.Block > 0 {
			block = []int{source.Block}
		}
		ir, err := source.Compile()
		if err != nil {
			return nil, err
		}
		return device.KernelOf(ir, source.Name, block)
	})
}

// runPlan makes a plan's arrays, queues its steps, and frees its scratch.
func runPlan(ctx context.Context, s *device.Stream, plan *ops.Plan, kernels []*device.Kernel) (results []*device.Buffer, err error) {
	var made []*device.Buffer
	owner, q := s.Device(), s.Queue()
	q.Retain()
	defer func() {
		for _, b := range made[len(results):] {
			owner.Core().Drop(b)
		}
		q.Release()
	}()
	for _, a := range slices.Concat(plan.Results, plan.Scratch) {
		b, err := q.NewBuffer(ctx, owner, a.Type, shapeAtMost(a.Shape), driver.Default, false)
		if err != nil {
			return nil, err
		}
		a.Ref, made = b, append(made, b)
	}
	for i := range plan.Steps {
		if err := runStep(ctx, q, &plan.Steps[i], kernels[i]); err != nil {
			return nil, err
		}
	}
	return slices.Clip(made[:len(plan.Results)]), nil
}

func shapeAtMost(sizes []ops.Size) []int {
	shape := make([]int, len(sizes))
	for i, size := range sizes {
		shape[i] = size.Max
	}
	return shape
}

func runStep(ctx context.Context, q *device.Queue, step *ops.Step, k *device.Kernel) error {
	args := make([]any, len(step.Args))
	for i, arg := range step.Args {
		args[i] = LaunchArg(arg)
	}
	if step.Gemm == nil {
		extent := device.Grid(step.Groups.Max)
		return q.Launch(ctx, k, &extent, args)
	}
	return q.Gemm(ctx, step.Gemm(), args)
}

// LaunchArg turns a step's argument into a launch's.
func LaunchArg(arg any) any {
	switch arg := arg.(type) {
	case *ops.Array:
		return arg.Ref
	case ops.Written:
		return arg.Ref
	case ops.Part:
		return arg.Ref.(*device.Buffer).Head(arg.Type, shapeAtMost(arg.Axes))
	case ops.Size:
		return arg.Max
	default:
		return arg.(ops.Number).Value
	}
}
