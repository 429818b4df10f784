package runtime

import (
	"context"
	"reflect"

	"github.com/gorun-gpu/gorun/internal/eager"
	"github.com/gorun-gpu/gorun/internal/graph"
	"github.com/gorun-gpu/gorun/internal/ops"
)

// MatmulOptions may be the last argument of the operator "matmul".
type MatmulOptions struct {
	// TransposeB multiplies by the transpose of the second operand's last two axes.
	TransposeB bool
}

// Op queues one of the operators that Lua has in gpu.ops, and returns its results
// in new buffers: two for "topk", and otherwise one. The arguments are those in Lua:
// a *Buffer, a Go number, a DType, a slice for a list, MatmulOptions, and nil for
// one that is left out.
func (s *Stream) Op(ctx context.Context, name string, args ...any) ([]*Buffer, error) {
	results, err := eager.Op(ctx, s.inner(), name, each(args, innerOperand))
	return each(results, outerBuffer), err
}

// Op adds an operator, and returns its results as new temps. The arguments are
// those of Stream.Op, and the graph's own tensors. Its scalars and dimensions may
// stand for any number but an axis.
func (g *Graph) Op(ctx context.Context, name string, args ...any) ([]*Tensor, error) {
	results, err := g.inner().Op(ctx, name, each(args, innerOperand))
	return each(results, func(t *graph.Tensor) *Tensor { return (*Tensor)(t) }), err
}

// innerOperand is innerArg for an operator, which also takes options and lists.
func innerOperand(arg any) any {
	if options, ok := arg.(MatmulOptions); ok {
		return ops.MatmulOptions(options)
	}
	list := reflect.ValueOf(arg)
	if list.Kind() != reflect.Slice {
		return innerArg(arg)
	}
	items := make([]any, list.Len())
	for i := range items {
		items[i] = innerArg(list.Index(i).Interface())
	}
	return items
}
