//go:build linux && cgo

package cuda

// #include "bridge.h"
import "C"

import (
	"slices"
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/driver"
)

type graph struct {
	card    *card
	handle  *C.gcu_graph
	encoder encoder
}

func (s *stream) Record(nodes []driver.Node) (driver.Graph, error) {
	var e encoder
	for i := range nodes {
		if err := e.add(&nodes[i].Command, i); err != nil {
			return nil, err
		}
	}
	edges := edgesOf(nodes)
	var handle *C.gcu_graph
	code := C.gcu_graph_new(s.lane, e.first(), e.size(), C.size_t(len(nodes)), unsafe.SliceData(edges), C.size_t(len(edges)), &handle)
	g := &graph{card: s.card, handle: handle}
	if code == C.CUDA_SUCCESS {
		return g, nil
	}
	if handle != nil {
		g.Free()
	}
	return nil, s.card.fail(code, "recording a graph of %d nodes", len(nodes))
}

// edgesOf lists each dependency once. It adds one from each matrix product to
// the next, because they share a workspace.
func edgesOf(nodes []driver.Node) []C.gcu_edge {
	var edges []C.gcu_edge
	var after []int
	product := -1
	for to := range nodes {
		after = append(after[:0], nodes[to].After...)
		if nodes[to].Op == driver.OpGemm {
			if product >= 0 {
				after = append(after, product)
			}
			product = to
		}
		slices.Sort(after)
		for _, from := range slices.Compact(after) {
			edges = append(edges, C.gcu_edge{from: C.uint32_t(from), to: C.uint32_t(to)})
		}
	}
	return edges
}

func (g *graph) Update(nodes []driver.Node, changed []int) error {
	if len(changed) == 0 {
		return nil
	}
	g.encoder.reset()
	for _, i := range changed {
		if err := g.encoder.add(&nodes[i].Command, i); err != nil {
			return err
		}
	}
	if code := C.gcu_graph_update(g.handle, g.encoder.first(), g.encoder.size()); code != C.CUDA_SUCCESS {
		return g.card.fail(code, "updating a graph of %d nodes", len(nodes))
	}
	return nil
}

func (g *graph) Free() { g.card.reaper.add(func() { C.gcu_graph_free(g.handle) }) }
