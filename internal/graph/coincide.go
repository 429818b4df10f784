package graph

import (
	"cmp"
	"slices"

	"github.com/gorun-gpu/gorun/internal/tensor"
)

// Algebra does not see that x[1:] and x[:-1] have one length. So a call that is refused
// is tried again with one size for those of its sizes that coincide, which each run checks.

// standIns maps the dimensions of a call to the ones that stand for them.
type standIns map[*Dim]*Dim

// coinciding returns the stand-ins among the dimensions of a step's operands and some others. Each has the least max of its kind.
func (g *Graph) coinciding(s *step, dims []*Dim) standIns {
	const most = 16 // each pair is tried
	for _, o := range s.operands {
		dims = append(dims, o.tensor.dims...)
	}
	var distinct []*Dim
	for _, dim := range dims {
		if dim != nil && len(distinct) < most && !slices.Contains(distinct, dim) {
			distinct = append(distinct, dim)
		}
	}
	slices.SortStableFunc(distinct, func(a, b *Dim) int { return cmp.Compare(a.size.Max(), b.size.Max()) })
	declared, found := make([]tensor.Size, len(g.dims)), standIns{}
	for i, dim := range g.dims {
		declared[i] = dim.size
	}
	for i, dim := range distinct {
		if at := slices.IndexFunc(distinct[:i], func(other *Dim) bool {
			return found[other] == nil && tensor.Coincide(dim.size, other.size, declared, g.rules)
		}); at >= 0 {
			found[dim] = distinct[at]
		}
	}
	return found
}

// read returns v, which is the Read of t, with the stand-ins as its sizes.
func (m standIns) read(t *Tensor, v *tensor.Value) *tensor.Value {
	for axis, dim := range t.dims {
		if other := m[dim]; other != nil {
			v = v.Slice(axis, tensor.Size{}, other.size, 1)
		}
	}
	return v
}

// rules returns what has each run check the stand-ins of an operator's call.
func (m standIns) rules(name string) (rules []tensor.Rule) {
	for dim, other := range m {
		gap := dim.size.Sub(other.size)
		rules = append(rules, tensor.Rule{
			Slack: gap.AtMost(gap.Times(-1)), Format: "%s: got %v for %s and %v for %s, want them equal",
			Args: []any{name, dim.size, dim.size.String(), other.size, other.size.String()},
		})
	}
	return rules
}
