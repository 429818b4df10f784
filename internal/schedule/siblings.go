package schedule

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// Products of one input by constant weights, such as those for queries, keys and values, become one product by the
// weights side by side. Each result is then some columns of that one's, which its readers take where they lie.

// sibling is a cluster that only stores such a product, perhaps with a constant row added.
type sibling struct {
	*cluster
	*product
	bias *tensor.Value
}

// family is what siblings have in common.
type family struct {
	input                 *node
	rows                  string
	weights, sums, stored base.DType
}

func (s *scheduler) siblingOf(c *cluster) (sib sibling, f family, ok bool) {
	root := c.stores[0]
	if c.once || c.anchor == nil || c.anchor.Op != tensor.OpProduct || !c.anchor.args[1].constant || len(c.stores) > 1 || root.kept {
		return sib, f, false
	}
	p, input := productOf(c.anchor.Value), c.anchor.args[0]
	constant, bytes := s.isConstant(p.b)
	if base.IsBlock(p.b.Type) || !p.batch.Is(1) || !constant || bytesOf(p.b) > bytes || root.Count().Max() == 0 || input.Op != tensor.OpRead && !input.isStored() {
		return sib, f, false
	}
	sib, f = sibling{cluster: c, product: p}, family{input, string(p.m.AppendKey(nil)), p.b.Type, p.result, root.Type}
	if root == c.anchor {
		return sib, f, true
	}
	at := slices.Index(root.args, c.anchor)
	if root.Function != tensor.Add || root.Op != tensor.OpMap || at < 0 || root.args[1-at].Op != tensor.OpView || !root.args[1-at].args[0].constant {
		return sib, f, false
	}
	repeated := root.args[1-at]
	runs, row := repeated.Runs(), repeated.Args[0]
	constant, _ = s.isConstant(row)
	sib.bias = row.Reshape(p.n)
	return sib, f, constant && row.Type == root.Type && row.Count().Equal(p.n) && repeated.Offset.Is(0) &&
		len(runs) > 0 && runs[len(runs)-1].Size.Equal(p.n) && runs[len(runs)-1].Stride.Is(1) && (len(runs) == 1 || len(runs) == 2 && runs[0].Stride.Is(0))
}

// families returns, for each cluster that has siblings, all of them in order.
func (s *scheduler) families(clusters []*cluster) map[*cluster]*[]sibling {
	open, of := map[family]*[]sibling{}, map[*cluster]*[]sibling{}
	for _, c := range clusters {
		sib, f, ok := s.siblingOf(c)
		if !ok {
			continue
		}
		// All are computed at the place of the first, where the input must be what each would see.
		members := open[f]
		if members == nil || len(*members) == mostParts || s.expiry[(*members)[0].anchor.call] < c.at || !s.fitTogether(append(slices.Clip(*members), sib)) {
			members = new([]sibling)
		}
		*members, open[f], of[c] = append(*members, sib), members, members
	}
	return of
}

func columnsOf(members []sibling) (n tensor.Size) {
	for _, sib := range members {
		n = n.Add(sib.n)
	}
	return n
}

func (s *scheduler) fitTogether(members []sibling) bool {
	p, n := members[0].product, columnsOf(members)
	return s.Room.Check(p.b.Type, tensor.Shape{p.k, n}) == nil && s.Room.Check(tensor.Computed(p.result), tensor.Shape{p.m, n}) == nil
}

func (s *scheduler) emitTogether(members []sibling) {
	first, t := members[0], members[0].stores[0].Type
	s.node, s.name = first.at, first.name(s.program)
	// The weights keep the way in which the first lies.
	turned := s.pace(first.b, first.bFrame()) == 2
	var weights, biases []*tensor.Value
	biased := false
	for _, sib := range members {
		w, bias := sib.b.Reshape(sib.k, sib.n), sib.bias
		if turned {
			w = w.Transposed()
		}
		if biased = biased || bias != nil; bias == nil {
			bias = zeros(t, tensor.Shape{sib.n})
		}
		weights, biases = append(weights, w), append(biases, bias)
	}
	var b *tensor.Value
	if turned {
		b = s.copyOf(tensor.Concat(weights, 0)).Transposed()
	} else {
		b = s.copyOf(tensor.Concat(weights, 1))
	}
	all := tensor.Product(first.result, first.a.Reshape(first.m, first.k), b)
	root, array := all, s.scratch(t, all.Shape...)
	if biased {
		root = tensor.Map(tensor.Add, t, all, s.copyOf(tensor.Concat(biases, 0)).Expand(all.Shape))
	}
	s.anchored(sink{stores: []store{{root, array}}, anchor: all})
	var start tensor.Size
	for _, sib := range members {
		s.held[sib.stores[0].Value], start = array.Slice(1, start, sib.n, 1), start.Add(sib.n)
	}
}
