package model

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Exporters widen a mask of the keys to a matrix for each text, and then compute with that. Here the work comes before
// the widening, so the matrix is never stored, and attention reads one row.

// mapped applies an elementwise operator to no more elements than differ.
func mapped(name string, args ...any) *array {
	whole, narrowed := op(name, args...), false
	own := each(args, func(arg any) any {
		if a, _ := arg.(*array); a != nil && whole.data == nil {
			arg = a.unexpanded()
			narrowed = narrowed || arg != a
		}
		return arg
	})
	if narrowed {
		if few := op(name, own...); !few.shape.Equal(whole.shape) {
			return few.expand(whole.shape)
		}
	}
	return whole
}

// unexpanded returns what a is known to be a broadcast of, or a.
func (a *array) unexpanded() *array {
	switch {
	case a.is("broadcast_to"):
		return a.arg(0).unexpanded()
	case a.is("full") && a.rank() > 0:
		return op("full", a.dtype, []any{}, a.call.args[2])
	case a.dtype == base.Bool && len(a.data) > 1 && !slices.Contains(a.data, any(int64(0))), a.isAlwaysTrue():
		return full(base.Bool, nil, 1)
	}
	return a
}

// isAlwaysTrue finds places >= 0, which is how transformers says that a query may see any key.
func (a *array) isAlwaysTrue() bool {
	places := a.beside("greater_equal", 0)
	for places.is("reshape") || places.is("slice") {
		places = places.arg(0)
	}
	if !places.is("arange") || len(places.call.args) != 4 {
		return false
	}
	start, hasStart := places.number(1)
	step, hasStep := places.number(3)
	return hasStart && hasStep && start >= 0 && step > 0
}
