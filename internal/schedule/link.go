package schedule

import (
	"math"
	"slices"

	"github.com/gorun-gpu/gorun/internal/tensor"
)

// Each call's values start from Reads of arrays, which other work may change. Linking makes one graph
// of them: where nothing but calls touches a result, its Reads become the value that it holds.

const none = -1

// node is a value of the linked graph.
type node struct {
	*tensor.Value
	// args stand for the value's, with reshapes passed over.
	args []*node
	call int
	// array is the result that the value is, or none. A kept one must be in memory, and an optional
	// one need not be unless it is read.
	array          int
	kept, optional bool
	// changes is set for a result whose memory is not the scheduler's to keep as it is.
	changes bool
	// deadline is the last place among the nodes at which the call's operands are still what it saw.
	deadline int
	users    int

	marks
}

type linker struct {
	*scheduler
	nodes []*node
	of    map[*tensor.Value]*node
	// results has the value of each array that is linked, and reads the one Read of each other.
	results, reads []*tensor.Value
	// touched and written are set for the whole arrays to which other work than calls does that.
	touched, written []bool
	// deadline is that of the call at hand.
	deadline int
}

// link returns the graph's nodes, each after its arguments.
func (s *scheduler) link() []*node {
	arrays := len(s.program.Arrays)
	l := linker{
		scheduler: s, of: map[*tensor.Value]*node{}, results: make([]*tensor.Value, arrays), reads: make([]*tensor.Value, arrays),
		touched: make([]bool, arrays), written: make([]bool, arrays),
	}
	for _, n := range s.program.Nodes {
		if n.Values == nil {
			for i, array := range slices.Concat(n.Writes, n.Reads) {
				whole := s.program.Arrays[array].Whole
				l.touched[whole], l.written[whole] = true, l.written[whole] || i < len(n.Writes)
			}
		}
	}
	for i, array := range s.program.Arrays {
		s.settled[i] = s.program.Arrays[array.Whole].Constant && !l.written[array.Whole]
	}
	s.expiry = s.deadlines()
	for at, n := range s.program.Nodes {
		if n.Values != nil {
			l.call(at)
		}
	}
	return l.nodes
}

func (s *scheduler) deadlines() []int {
	shared := len(s.program.Arrays) // the one class of all arrays that may share memory
	class := func(array int) int {
		if whole := s.program.Arrays[array].Whole; !s.program.Arrays[whole].Shared {
			return whole
		}
		return shared
	}
	deadlines, nextWrite := make([]int, len(s.program.Nodes)), slices.Repeat([]int{math.MaxInt}, shared+1)
	for at, n := range slices.Backward(s.program.Nodes) {
		deadlines[at] = math.MaxInt
		for _, array := range n.Reads {
			deadlines[at] = min(deadlines[at], nextWrite[class(array)])
		}
		for _, array := range n.Writes {
			nextWrite[class(array)] = at
		}
	}
	return deadlines
}

func (l *linker) call(at int) {
	call, linked := &l.program.Nodes[at], map[*tensor.Value]*tensor.Value{}
	l.node, l.name, l.deadline = at, call.Name, l.expiry[at]
	for i, result := range call.Values {
		result.Walk(func(v *tensor.Value) bool { return linked[v] != nil }, func(v *tensor.Value) {
			args := make([]*tensor.Value, len(v.Args))
			for j, arg := range v.Args {
				args[j] = linked[arg]
			}
			if v.Op == tensor.OpRead {
				linked[v] = l.read(v)
			} else {
				linked[v] = l.rewrite(v.WithArgs(args))
			}
			l.add(linked[v])
		})
		v := linked[result]
		n := l.of[v]
		if n.call != at || n.array != none || n.Op == tensor.OpRead {
			v = v.View(v.Shape, v.Shape.Strides(), tensor.Size{}) // a copy
			n = l.addNode(v)
		}
		array := call.Writes[i]
		apart, seen := l.program.Apart || l.touched[array], l.program.Arrays[array].Seen
		if n.array, n.kept, n.changes, n.deadline = array, apart || seen, seen || l.written[array], l.deadline; !apart {
			l.results[array] = v
		}
	}
}

// read returns what stands for a Read.
func (l *linker) read(v *tensor.Value) *tensor.Value {
	array := l.program.Arrays[v.Array]
	if result := l.results[array.Whole]; result != nil {
		start := tensor.Fixed(array.Offset / result.Type.Size())
		// A view that may reach past a shrunken result stays in memory, where each run checks it.
		if result.Type == v.Type && array.Offset%v.Type.Size() == 0 && result.Count().Sub(start).Sub(v.Count()).Min() >= 0 {
			return result.View(v.Shape, v.Shape.Strides(), start)
		}
		// A reader that the graph does not show needs the result by its own place.
		n := l.of[result]
		n.kept, n.deadline = true, none
	}
	if l.reads[v.Array] == nil {
		l.reads[v.Array] = v
	}
	return l.reads[v.Array]
}

// add gives v, and all that it is computed from, a node. A reshape shares that of its argument.
func (l *linker) add(v *tensor.Value) {
	v.Walk(func(v *tensor.Value) bool { return l.of[v] != nil }, func(v *tensor.Value) {
		if v.IsReshape() {
			l.of[v] = l.of[v.Args[0]]
		} else {
			l.addNode(v)
		}
	})
}

func (l *linker) addNode(v *tensor.Value) *node {
	n := &node{Value: v, call: l.node, array: none, deadline: math.MaxInt}
	for _, arg := range v.Args {
		if !slices.Contains(n.args[max(len(n.args)-mostParts, 0):], l.of[arg]) {
			l.of[arg].users++
		}
		n.args = append(n.args, l.of[arg])
	}
	l.of[v], l.nodes = n, append(l.nodes, n)
	return n
}
