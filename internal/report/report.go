// Package report writes a compiled graph's memory as one HTML page, which has no
// script and loads nothing.
package report

import (
	"bufio"
	"cmp"
	_ "embed"
	"io"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Graph is what a page shows. Sizes are in bytes.
type Graph struct {
	Name, Device string
	// Dynamic says that the sizes hold with every dimension at its most.
	Dynamic   bool
	Alignment int64

	FeatureSize, RefreshableSize, LowerBound, UnsharedSize int64
	ConstSize, FixedSize                                   int64

	Nodes []Node
	// Temps are in refreshable memory, and Resident are the constants and the fixed
	// tensors.
	Temps, Resident []Tensor
}

// Node is one step of a graph, with the names of the tensors that it uses.
type Node struct {
	Name          string
	Reads, Writes []string
}

// Tensor is live on the nodes [Start, Stop).
type Tensor struct {
	Name string
	// Type is the element type with the shape, and Home a resident tensor's memory.
	Type, Home   string
	Offset, Size int64
	Start, Stop  int
}

//go:embed style.css
var style string

// page is a graph with what is worked out from it, on its way to a writer.
type page struct {
	*Graph
	out *bufio.Writer // keeps the first error

	live    []int64 // the aligned bytes of the temps at each node
	peak    int     // the first node with the most
	holders []int   // the temps that are live there, largest first
}

// Write writes the page of g.
func Write(w io.Writer, g *Graph) error {
	p := &page{Graph: g, out: bufio.NewWriter(w)}
	p.findPeak()
	p.print(`<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="format" content="gorun-graph"><meta name="version" content="1">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s: memory</title>
<style>%s</style></head><body>
`, g.Name, markup(style))
	p.heading()
	p.sizes()
	if len(p.holders) > 0 {
		p.chart()
		p.groupTable()
		p.holderTable()
	}
	p.residentTable()
	p.nodeTable()
	p.tempTable()
	p.print("</body></html>\n")
	return p.out.Flush()
}

func (p *page) aligned(t Tensor) int64 { return base.AlignUp(t.Size, p.Alignment) }

func (p *page) holdsPeak(t Tensor) bool { return t.Size > 0 && t.Start <= p.peak && p.peak < t.Stop }

func (p *page) findPeak() {
	p.live = make([]int64, len(p.Nodes)+1)
	for _, t := range p.Temps {
		p.live[t.Start] += p.aligned(t)
		p.live[t.Stop] -= p.aligned(t)
	}
	for n := range p.Nodes {
		p.live[n+1] += p.live[n]
	}
	p.peak = slices.Index(p.live, slices.Max(p.live))
	for i, t := range p.Temps {
		if p.holdsPeak(t) {
			p.holders = append(p.holders, i)
		}
	}
	slices.SortStableFunc(p.holders, func(a, b int) int { return cmp.Compare(p.Temps[b].Size, p.Temps[a].Size) })
}

func (p *page) heading() {
	p.print(`<header><h1><bdi>%s</bdi></h1><p class="quiet">%s on %s`, p.Name, base.Count(len(p.Nodes), "node"), p.Device)
	if p.Dynamic {
		p.print(", with every dimension at its max")
	}
	p.print(`</p><p id="summary">`)
	if len(p.holders) == 0 {
		p.print("No tensor needs refreshable memory.</p></header>\n")
		return
	}
	peak, largest := p.live[p.peak], p.Temps[p.holders[0]]
	p.print(`The peak is <b>%s</b> at node %d (<bdi>%s</bdi>), held by %s. The largest is <b><bdi>%s</bdi></b>, with %s of it.</p></header>
`, size(peak), p.peak, p.Nodes[p.peak].Name, base.Count(len(p.holders), "tensor"), largest.Name, share(p.aligned(largest), peak))
}

func (p *page) sizes() {
	tile := func(name string, bytes int64, note string) {
		p.print("<div><dt>%s</dt><dd><b>%s</b><small>%s</small></dd></div>\n", name, size(bytes), note)
	}
	fit := "at the lower bound"
	if over := p.RefreshableSize - p.LowerBound; over > 0 {
		fit = share(over, p.LowerBound) + " above the lower bound"
	}
	p.print(`<dl id="sizes">`)
	tile("Feature memory", p.FeatureSize, "refreshable and default fixed")
	tile("Refreshable", p.RefreshableSize, fit)
	tile("Lower bound", p.LowerBound, "what is live at the peak")
	tile("Without reuse", p.UnsharedSize, "reuse saves "+share(p.UnsharedSize-p.RefreshableSize, p.UnsharedSize))
	tile("Fixed", p.FixedSize, "kept between runs")
	tile("Constants", p.ConstSize, "written once")
	p.print("</dl>\n")
}
