package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/tensor"
)

// Products that share a factor and cannot be made one by siblings.go, as when their weights are buffers, still share a launch.
// Each keeps its kernel, its formulas and its result, and takes one row of the grid. See kernels/abreast.lua.
// Groups past a member's own count do nothing.

// countingKernels ask for group_count, and so must fill their row.
var countingKernels = []string{"attention", "reduce"}

const (
	// mostIdle is how many groups of such a launch may do nothing.
	mostIdle = 2048
	// manyWaves is how often the tiles of a product must fill a GPU for a launch to be nothing beside them.
	manyWaves = 4
)

// kin is what the steps of one launch have in common.
type kin struct {
	factor *node
	// sizes has those of the product that follow dimensions, so that a run has work for all the members or for none.
	sizes, slack, file string
	block, subgroup    int
	checked, fastMath  bool
}

// party is steps that take effect together, at the place of the first.
type party struct {
	place   int
	members []Step
	// inTandem says that they share one row of the grid.
	inTandem bool
}

// kinOf returns what a step of a cluster could share with others, by each factor.
func (s *scheduler) kinOf(c *cluster, step *Step) (all []kin) {
	k := step.Kernel
	if c == nil || k == nil || k.Block == 0 && s.Lanes == 0 && step.Groups.Max() >= manyWaves*s.units() {
		return nil
	}
	// Under Vulkan such steps overlap anyway, and equal ones then share their code, which a card fetches slowly.
	if s.isVulkan() && !s.Software && step.Groups.Max() >= s.units() {
		return nil
	}
	p := productOf(c.anchor.Value)
	var sizes []byte
	for axis, size := range []tensor.Size{p.batch, p.m, p.n, p.k} {
		if !size.IsFixed() {
			sizes = size.AppendKey(append(sizes, byte(axis)))
		}
	}
	for _, factor := range c.anchor.args {
		for factor.Op == tensor.OpView {
			factor = factor.args[0]
		}
		all = append(all, kin{factor, string(sizes), string(step.Slack.AppendKey(nil)), k.file, k.Block, k.subgroup, k.checked, k.fastMath})
	}
	return all
}

// gatherAbreast joins steps of the plan. Products has the cluster of each that is a product's.
func (s *scheduler) gatherAbreast(products map[int]*cluster) {
	if s.program.Apart || len(products) < 2 {
		return
	}
	var parties []*party
	// These have the place of the last party that wrote a whole array, and that touched it. Places count from 1.
	open, written, touched, node, closed := map[kin]*party{}, map[int]int{}, map[int]int{}, 0, 0
	for i, step := range s.plan.Steps {
		for ; node < step.Node; node++ {
			if s.program.Nodes[node].Values == nil {
				closed = len(parties) // nothing moves past other work
			}
		}
		after := 0
		for _, arg := range step.Args {
			if arg.Written {
				after = max(after, touched[s.whole(arg.Array)])
			} else if arg.IsArray() {
				after = max(after, written[s.whole(arg.Array)])
			}
		}
		var p *party
		kins := s.kinOf(products[i], &step)
		for _, k := range kins {
			if other := open[k]; p == nil && other != nil && other.place > max(after, closed) && !other.inTandem && s.hasRoom(other, step) {
				p = other
			}
		}
		if p == nil && after > closed && s.canFollow(parties[after-1], step) {
			p = parties[after-1]
			p.inTandem = true
		} else if p == nil {
			p = &party{place: len(parties) + 1}
			parties = append(parties, p)
		}
		p.members = append(p.members, step)
		for _, k := range kins {
			open[k] = p
		}
		for _, arg := range step.Args {
			if whole := s.whole(arg.Array); arg.IsArray() {
				if touched[whole] = max(touched[whole], p.place); arg.Written {
					written[whole] = p.place
				}
			}
		}
	}
	s.plan.Steps = s.plan.Steps[:0]
	for _, p := range parties {
		s.plan.Steps = append(s.plan.Steps, p.step())
	}
}

func (s *scheduler) whole(array int) int {
	if array >= len(s.program.Arrays) || array < 0 {
		return array
	}
	return s.program.Arrays[array].Whole
}

func (s *scheduler) hasRoom(p *party, step Step) bool {
	const ownBuffers = 3 // the arguments, the fault record and the gate
	members, buffers, most, sum := append(slices.Clip(p.members), step), ownBuffers, 0, 0
	shared := 0
	for _, m := range members {
		most, sum = max(most, m.Groups.Max()), sum+m.Groups.Max()
		shared += m.Kernel.shared
		for _, arg := range m.Args {
			if arg.IsArray() {
				buffers++
			}
		}
	}
	even := !slices.ContainsFunc(members, func(m Step) bool { return !m.Groups.Equal(step.Groups) })
	return len(members) <= mostParts && buffers <= s.Limits.Buffers && shared < s.Limits.StaticShared && most*len(members)-sum <= mostIdle &&
		(even || !slices.Contains(countingKernels, step.Kernel.file))
}

// step returns the one step of all the members.
func (p *party) step() Step {
	first := p.members[0]
	if len(p.members) == 1 {
		return first
	}
	all := Step{Node: first.Node, Slack: first.Slack, Groups: first.Groups}
	places := map[string]int{}
	place := func(arg Arg) int {
		key := string(arg.Offset.AppendKey([]byte(arg.key())))
		if places[key] == 0 {
			all.Args = append(all.Args, arg)
			places[key] = len(all.Args)
		}
		return places[key]
	}
	k := *first.Kernel
	var members []any
	var names, types []string
	key := []byte("abreast")
	for i, m := range p.members {
		constants := m.Kernel.constants
		if !p.inTandem {
			all.MoreRows = i
		} else if i > 0 {
			constants = maps.Clone(constants)
			constants["FOLLOWS"] = true
		}
		var own []int
		for _, arg := range m.Args {
			own = append(own, place(arg))
		}
		groups := place(sizeArg(m.Groups))
		members = append(members, table{"file": m.Kernel.file, "constants": constants, "places": own, "groups": groups, "row": all.MoreRows})
		all.Groups, key = all.Groups.AtLeast(m.Groups), fmt.Append(key, len(m.Kernel.Key), m.Kernel.Key, own, groups, all.MoreRows)
		names = append(names, m.Kernel.Name)
	}
	for i := range all.Args {
		types = append(types, all.Args[i].declaration())
	}
	k.Name, k.Key, k.file, k.signature, k.constants = strings.Join(names, "|"), string(key), "abreast", strings.Join(types, ","), table{"MEMBERS": members}
	if k.host {
		k.noteArrays(all.Args)
	}
	all.Kernel = &k
	return all
}
