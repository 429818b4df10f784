package eager

import (
	"encoding/binary"
	"math"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/ops"
)

// eagerPlan is a plan that serves each call with the same types, shapes and numbers.
type eagerPlan struct {
	*ops.Plan
	kernels []*device.Kernel
	// operands are the arrays of the call that it was made for, in order.
	operands []*ops.Array
	// busy is set while a call, which may let go of the lock, has its buffers in the arrays.
	busy bool
}

// planCache spares a repeated operator its planning on one device.
type planCache struct {
	plans map[string]*eagerPlan
	key   []byte
}

// take returns a plan for the call, with its operands set. The caller releases it.
func (c *planCache) take(d *device.Core, name string, args []any) (*eagerPlan, error) {
	const mostPlans = 1024
	var operands []*ops.Array
	c.key = appendCallKey(append(append(c.key[:0], name...), 0), args, &operands)
	if p := c.plans[string(c.key)]; p != nil && !p.busy {
		for i, a := range operands {
			p.operands[i].Ref = a.Ref
		}
		p.busy = true
		return p, nil
	}
	key := string(c.key)
	plan, kernels, err := Plan(d, func(target ops.Device) (*ops.Plan, error) { return ops.Call(target, name, args) })
	if err != nil {
		return nil, err
	}
	if c.plans == nil || len(c.plans) >= mostPlans {
		c.plans = map[string]*eagerPlan{}
	}
	c.plans[key] = &eagerPlan{plan, kernels, operands, true}
	return c.plans[key], nil
}

// release lets go of the call's buffers, so that they can be collected.
func (p *eagerPlan) release() {
	for _, list := range [...][]*ops.Array{p.operands, p.Results, p.Scratch} {
		for _, a := range list {
			a.Ref = nil
		}
	}
	p.busy = false
}

// appendCallKey describes all that a plan depends on, and lists the arrays.
func appendCallKey(key []byte, args []any, operands *[]*ops.Array) []byte {
	word := func(kind byte, v uint64) { key = binary.AppendUvarint(append(key, kind), v) }
	for _, arg := range args {
		switch v := arg.(type) {
		case *ops.Array:
			// An elementwise kernel reads a buffer once when both operands are that one.
			again := len(*operands) > 0 && (*operands)[0].Ref == v.Ref
			*operands = append(*operands, v)
			if word('a', uint64(v.Type)); again {
				word('=', 0)
			}
			for _, size := range v.Shape {
				word('x', uint64(size.Max))
			}
		case ops.Number:
			switch n := v.Value.(type) {
			case float64:
				word('f', math.Float64bits(n))
			case int64:
				word('i', uint64(n))
			default:
				word('u', n.(uint64))
			}
		case base.DType:
			word('t', uint64(v))
		case ops.MatmulOptions:
			if word('o', 0); v.TransposeB {
				word('T', 0)
			}
		case []any:
			word('[', uint64(len(v)))
			key = appendCallKey(key, v, operands)
		case nil:
			word('-', 0)
		default:
			word('?', 0) // no operator takes it, so no plan has this key
		}
	}
	return key
}
