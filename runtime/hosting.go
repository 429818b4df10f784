package runtime

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/handoff"
)

// What package bindings needs in order to keep the calls of a script apart.
func init() {
	handoff.Identity = func(d any) any { return d.(*Device).core }
	handoff.Priority = func(s any) int { return s.(*Stream).priority }
	handoff.Sweep = func(handle any) {
		d := handle.(*Device).core
		d.lock()
		defer d.unlock()
		d.sweep()
	}
	handoff.EndSession = func(handle any) {
		d := handle.(*Device)
		d.core.lock()
		defer d.core.unlock()
		if d.implicit != nil {
			d.implicit.anchor.free()
		}
	}
}

// reportTo makes sure that the faults of a run on q reach q alone. While another
// queue still watches the graph's records, the graph moves on to new ones.
func (g *Graph) reportTo(q *queue) {
	h, last := g.hold, g.watcher
	g.watcher = q
	if last == nil || last == q || !slices.ContainsFunc(last.watches, func(w watch) bool { return slices.Contains(h.records, w.record) }) {
		return
	}
	for _, record := range h.records {
		record.release()
	}
	h.records = nil
	for i, s := range g.steps {
		if s.record != nil {
			s.record = nil
			g.markStale([]int{i})
		}
	}
}
