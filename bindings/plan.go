package bindings

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/runtime"
)

func init() { functions["plan"] = planBlocks }

func planBlocks(c call) int {
	c.atMost(2)
	o := c.arg(2, "options").options("alignment", "capacity", "effort")
	options := runtime.PlanOptions{
		Alignment: optional(o.get("alignment"), value.size, 1), Capacity: optional(o.get("capacity"), value.size, 0),
		Effort: optional(o.get("effort"), value.effort, 0),
	}
	if options.Alignment == 0 {
		o.get("alignment").want("1 or more")
	}
	// In Go a capacity of zero is none.
	noRoom := options.Capacity == 0 && !o.get("capacity").absent()
	if noRoom {
		options.Effort = -1
	}
	p := must(runtime.Plan(c.ctx(), listOf(c.arg(1, "blocks"), value.planBlock), options))(c)
	if noRoom && p.Size > 0 {
		c.check(base.Errorf(base.OutOfMemory, "cannot fit the capacity of 0 bytes (the lower bound is %d, and the best plan found takes %d)", p.LowerBound, p.Size))
	}
	return c.push(c.table(record{"size": number(p.Size), "lower_bound": number(p.LowerBound), "offsets": list(c, p.Offsets, number)}))
}

// planBlock reads a block. Its other keys are the script's own, so a summary's
// tensors serve as they are.
func (v value) planBlock() runtime.PlanBlock {
	t, ok := v.lua.(*lua.LTable)
	if !ok {
		v.want("a table with start, stop and size")
	}
	get := func(key string) value { return value{v.c, t.RawGetString(key), v.name + "." + key} }
	return runtime.PlanBlock{Start: int64(get("start").integer()), Stop: int64(get("stop").integer()), Size: get("size").size()}
}
