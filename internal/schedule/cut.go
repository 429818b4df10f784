package schedule

import (
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// The most that one kernel takes. More inputs would also stay live for longer.
const (
	mostSteps  = 128
	mostInputs = 16
	// A kernel that holds lines in registers repeats its formulas for each element of a thread.
	mostHeldSteps = 32
	// ownSteps is what a user's function counts as.
	ownSteps = 8
	// mostParts is how many a Concat may have for its reader to choose among them.
	mostParts = 4
	// mostViews is how many in a row each of their readers works through by itself.
	mostViews = 8
)

// cluster is values that are computed together, at the place of a node of the program. Those that are
// not stored exist only in registers. It has at most one anchor: a value that takes a kernel of its own
// kind, to which the others are formulas for its operands and its result.
type cluster struct {
	at     int
	stores []*node // the last of the values comes first
	anchor *node
	calls  []int // the last first

	inputs    []*node // and its stores but the first, which also take a binding
	steps     int
	mostSteps int
	// checked is set for one that may fault. It takes no anchor, whose accesses would all be checked too.
	checked bool
	// once is set for one of the setup.
	once bool
}

// route is a way in which a cluster reaches values: all those on one route are needed at the same element.
type route struct {
	*cluster
	// direct says that this is the element that the cluster stores.
	direct bool
	// repeats says that an element is needed many times over, and costly that nothing is worth computing so often.
	repeats, costly bool
	views           map[string]*route
}

// marks are what cutting knows of a node.
type marks struct {
	// views counts those in a row that end here. On a GPU, padding and casts that widen count too.
	views int
	// follows is set for an anchor that can compute what comes after it, and for the maps that it can.
	follows bool
	// A constant is the same in every run. It comes from so many bytes, and is laborious if that takes more than
	// reading them. It is early if a cluster of the setup needs it.
	constant, laborious, early bool
	sourceBytes                int
	// absorbed says that only maps lie between the value and a reduction or a norm, which can compute those.
	absorbed bool
	// joined is the view of an attention that is its only reader, if that puts its heads side by side.
	joined *tensor.Value
	// Its readers come by one route, unless there are many. The last of them runs at latest.
	route  *route
	many   bool
	latest int
}

func isAnchor(v *tensor.Value) bool { return v.Op > tensor.OpMap }

func isLongConcat(v *tensor.Value) bool { return v.Op == tensor.OpConcat && len(v.Args) > mostParts }

// isFree reports whether n takes no work, so that any number of readers may fold it in.
func (n *node) isFree() bool {
	return n.Op == tensor.OpFill || n.Op == tensor.OpCount || n.views%mostViews != 0
}

// isStored reports whether a cluster ends in n. It is known once all is cut.
func (n *node) isStored() bool { return n.route != nil && n.route.stores[0] == n }

// cut returns the clusters in their order. It goes backwards, so that it knows a node's readers.
func (s *scheduler) cut(nodes []*node) (clusters []*cluster) {
	for _, n := range slices.Backward(nodes) {
		for _, arg := range n.args {
			arg.absorbed = arg.users == 1 && !arg.kept && (n.Op == tensor.OpNormalize || n.Op == tensor.OpReduce || n.Op == tensor.OpMap && n.absorbed)
		}
	}
	for _, n := range nodes {
		s.mark(n)
		s.markConstant(n)
	}
	for _, n := range slices.Backward(nodes) {
		s.name = s.program.Nodes[n.call].Name
		switch {
		case n.Op == tensor.OpRead:
			continue
		case n.route == nil && !n.kept && (n.array == none || n.optional || n.isFree()):
			continue
		case n.route != nil && s.folds(n):
		default:
			c := &cluster{at: n.call, stores: []*node{n}, mostSteps: mostSteps, once: n.early || n.mayStay()}
			n.route, n.many, n.latest = &route{cluster: c, direct: true}, false, n.call
			n.early, clusters = c.once, append(clusters, c)
		}
		if !n.many {
			n.route.take(n)
		}
		for i, arg := range n.args {
			arg.reach(s.routeTo(n, i), n)
		}
	}
	slices.Reverse(clusters)
	return clusters
}

// cheapSource returns the one array that n pads with a number, or widens, or else nil.
func (n *node) cheapSource() *node {
	others := slices.DeleteFunc(slices.Clone(n.args), func(arg *node) bool { return arg.Op == tensor.OpFill && arg.array == none })
	if len(others) == 1 && (n.Op == tensor.OpConcat && !isLongConcat(n.Value) || n.Op == tensor.OpMap && n.Function == "same" && n.Type.Size() > others[0].Type.Size()) {
		return others[0]
	}
	return nil
}

func (s *scheduler) mark(n *node) {
	if from := n.cheapSource(); from != nil && !s.isHost() && n.array == none && !base.IsBlock(from.Type) {
		n.views = from.views + 1
	}
	switch {
	case n.Op == tensor.OpView:
		from := n.args[0]
		if n.views = from.views + 1; from.Op == tensor.OpAttention && from.users == 1 && !from.kept && joinsHeads(n.Value, from.Value) {
			from.joined = n.Value
		}
	case n.Op == tensor.OpMap:
		n.follows = slices.ContainsFunc(n.args, func(arg *node) bool { return arg.follows && arg.users == 1 && !arg.kept })
	case isAnchor(n.Value):
		s.name = s.program.Nodes[n.call].Name
		if n.follows = true; n.Op == tensor.OpProduct && !s.isHost() { // all a host's products take a formula
			p := productOf(n.Value)
			n.follows = s.choose(p, p.m.Max(), !n.absorbed).goesOn()
		} else if n.Op == tensor.OpScatter {
			n.follows = false
		}
	}
}

// folds reports whether the readers of n compute it.
func (s *scheduler) folds(n *node) bool {
	r := n.route
	switch {
	case n.latest > n.deadline, n.Function == tensor.Kept:
		return false
	case n.isFree() && !n.kept:
		return true
	case !r.once && n.isBetterKept():
		return false
	case n.many, n.kept && !r.direct, r.steps >= r.mostSteps, isLongConcat(n.Value):
		return false
	}
	// The device also binds the result, two arrays of an anchor's own, the arguments, the fault record and the gate.
	const ownBuffers = 6
	if count := len(r.inputsWith(n)); count > len(r.inputs) && count > min(mostInputs, s.Limits.Buffers-ownBuffers) {
		return false
	}
	room := r.direct && r.anchor == nil && !r.checked
	switch {
	case isAnchor(n.Value):
		return room && r.steps <= stepsAround(n)
	case n.NeedsChecks():
		return r.anchor == nil && !r.repeats
	case n.Op == tensor.OpConcat && s.isHost():
		return !r.repeats // since a padded copy is quicker than masks
	case n.Op == tensor.OpMap:
		// It is better off in the kernel that it follows, which then writes fewer or narrower values.
		return (room || !n.follows) && !r.costly && (!r.repeats || !n.isSlow())
	}
	return true
}

var slowFunctions = strings.Fields("exp expm1 log log1p pow whole_pow remainder fmod sin cos tan asin acos atan tanh erf sigmoid gelu gelu_f64 silu")

func (n *node) isSlow() bool { return n.Own != nil || slices.Contains(slowFunctions, n.Function) }

func stepsAround(anchor *node) int {
	if slices.Contains([]tensor.Op{tensor.OpNormalize, tensor.OpScan, tensor.OpSort, tensor.OpConvolution}, anchor.Op) {
		return mostHeldSteps
	}
	return mostSteps
}

// inputsWith returns what c binds once it computes n.
func (c *cluster) inputsWith(n *node) []*node {
	inputs := slices.DeleteFunc(slices.Clone(c.inputs), func(in *node) bool { return in == n && !n.kept })
	for _, arg := range n.args {
		if !slices.Contains(inputs, arg) && (arg.kept || arg.Op != tensor.OpFill && arg.Op != tensor.OpCount) {
			inputs = append(inputs, arg)
		}
	}
	if n.Op == tensor.OpGather && n.Function == tensor.Checked {
		inputs = append(inputs, nil) // for the array that raises its fault
	}
	return inputs
}

func (c *cluster) take(n *node) {
	if last := len(c.calls) - 1; last < 0 || c.calls[last] != n.call {
		c.calls = append(c.calls, n.call)
	}
	if n.kept && n != c.stores[0] {
		c.stores = append(c.stores, n)
	}
	if isLongConcat(n.Value) {
		return
	}
	c.inputs = c.inputsWith(n)
	c.checked = c.checked || n.NeedsChecks()
	if isAnchor(n.Value) {
		c.anchor, c.mostSteps = n, stepsAround(n)
	} else if len(n.args) > 0 {
		if c.steps++; n.Own != nil {
			c.steps += ownSteps
		}
	}
}

// reach notes that a reader needs n by a route.
func (n *node) reach(r *route, reader *node) {
	n.many = n.many || reader.many || n.route != nil && n.route != r
	n.route, n.latest, n.early = r, max(n.latest, reader.latest), n.early || reader.early
}

// routeTo returns the route to argument i of n.
func (s *scheduler) routeTo(n *node, i int) *route {
	from := n.route
	r := &route{cluster: from.cluster, repeats: from.repeats, costly: from.costly}
	switch n.Op {
	case tensor.OpMap:
		return from
	case tensor.OpGather:
		if i == 1 {
			return from
		}
		r.repeats = r.repeats || s.repeats(n.Value)
	case tensor.OpView:
		if n.IsReshape() {
			return from
		}
		key := n.Offset.AppendKey(nil)
		for _, run := range n.Runs() {
			key = run.Stride.AppendKey(run.Size.AppendKey(key))
		}
		if known := from.views[string(key)]; known != nil {
			return known
		}
		if from.views == nil {
			from.views = map[string]*route{}
		}
		from.views[string(key)], r.repeats = r, r.repeats || s.repeats(n.Value)
	case tensor.OpConcat:
		if isLongConcat(n.Value) { // each part has a kernel
			r.cluster = &cluster{at: from.at, stores: from.stores, mostSteps: mostSteps, once: from.once}
		}
	case tensor.OpProduct:
		r.costly = productOf(n.Value).rereads(i)
	case tensor.OpSort:
		r.costly = !s.isHost() && n.Args[0].Shape[n.Rank()-1].Max() > s.sortSlots(n.Args[0].Type)
	case tensor.OpClaim, tensor.OpScatter:
		r.repeats = true
	case tensor.OpConvolution:
		r.costly, r.repeats = true, true
		if i == 0 && s.isHost() {
			_, once := convolutionOf(n.Value).patch(&s.Device)
			r.repeats = !once
		}
	case tensor.OpAttention:
		r.costly, r.repeats = i < 3, true
	}
	return r
}

// repeats reports whether v has so many more elements than its source that a kernel for that would pay.
func (s *scheduler) repeats(v *tensor.Value) bool {
	count := v.Count().Max()
	return (count > quick || s.isHost() && count > hostQuick) && count >= 4*v.Args[0].Count().Max()
}

// name returns what a cluster's kernels are called: by its operators.
func (c *cluster) name(p *Program) string {
	const most = 7
	var names []string
	for _, call := range slices.Backward(c.calls) {
		names = append(names, p.Nodes[call].Name)
	}
	if len(names) > most {
		names = append(names[:most-1], "...")
	}
	return strings.Join(names, "+")
}
