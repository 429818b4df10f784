package report

import (
	"strconv"

	"github.com/gorun-gpu/gorun/internal/base"
)

// The chart is an SVG whose places are percentages, so that the style sheet can
// stretch it and leave its text and lines as they are.

func (p *page) x(node int) float64 { return percent(node, len(p.Nodes)) }

func (p *page) middle(node int) float64 { return (p.x(node) + p.x(node+1)) / 2 }

func (p *page) y(offset int64) float64 { return 100 - percent(offset, p.RefreshableSize) }

// zooms lists the stretches worth offering: the last gives a node some pixels.
func (p *page) zooms() []int {
	zooms := []int{1}
	for z := 1; z < 64 && len(p.Nodes) > 60*z; z *= 4 {
		zooms = append(zooms, 4*z)
	}
	return zooms
}

func (p *page) chart() {
	p.print(`<section id="chart"><h2>Refreshable memory, node by node</h2><div class="legend">
<span><i class="holder"></i>live at the peak</span><span><i></i>other tensors</span>`)
	zooms := p.zooms()
	if len(zooms) > 1 {
		p.print(`<span class="zoom">Zoom`)
		for _, z := range zooms {
			p.print(`<label><input type="radio" name="zoom" id="zoom%d"%s>%d&times;</label>`, z, flag(z == 1, " checked"), z)
		}
		p.print("</span>")
	}
	p.print(`</div><div class="frame"><div class="offsets"><span class="strip">bytes live</span>`)
	step := offsetStep(p.RefreshableSize)
	for offset := int64(0); offset <= p.RefreshableSize; offset += step {
		p.print(`<span style="top:%.2f%%">%s</span>`, p.y(offset), base.FormatSize(offset))
	}
	p.print(`</div><div class="scroll"><svg id="plot"%s aria-label="Each tensor over nodes and offsets">
<rect class="ground" width="100%%" height="100%%"/>
`, flag(len(p.Temps) > 300, ` class="dense"`))
	p.boxes()
	p.liveStrip()
	p.labels()
	p.peakMark()
	p.nodeAxis(zooms)
	p.print("</svg></div></div></section>\n")
}

func flag(set bool, attribute markup) markup {
	if set {
		return attribute
	}
	return ""
}

// offsetStep returns a power of two that gives four to eight ticks.
func offsetStep(size int64) int64 {
	step := int64(1)
	for size/step >= 8 {
		step *= 2
	}
	return step
}

// place returns the attributes that put an element where a temp is.
func (p *page) place(t Tensor) markup {
	attribute := func(name string, v float64) markup {
		return markup(" " + name + `="` + strconv.FormatFloat(v, 'f', 5, 64) + `%"`)
	}
	return attribute("x", p.x(t.Start)) + attribute("y", p.y(t.Offset+t.Size)) +
		attribute("width", p.x(t.Stop-t.Start)) + attribute("height", percent(t.Size, p.RefreshableSize))
}

func (p *page) boxes() {
	for i, t := range p.Temps {
		p.print(`<rect id="t%d" class="box shade%d%s"%s><title>%s
%s, %s
offset %d, nodes %s</title></rect>
`, i, i%3, flag(p.holdsPeak(t), " holder"), p.place(t), t.Name, t.Type, base.FormatSize(t.Size), t.Offset, life(t))
	}
}

// labels names the boxes that have room. An inner svg cuts its text off.
func (p *page) labels() {
	for _, t := range p.Temps {
		width, height := p.x(t.Stop-t.Start), percent(t.Size, p.RefreshableSize)
		if width < 3 || height < 3.5 {
			continue
		}
		p.print(`<svg class="label"%s><text x="5" y="13">%s</text>`, p.place(t), t.Name)
		if height >= 8 {
			p.print(`<text x="5" y="28" class="size">%s</text>`, base.FormatSize(t.Size))
		}
		p.print("</svg>\n")
	}
}

// liveStrip draws, above the boxes, the bytes that are live at each node.
func (p *page) liveStrip() {
	p.print(`<svg class="live" y="-54" height="40" viewBox="0 0 %d 100" preserveAspectRatio="none"><path d="M0 100`, len(p.Nodes))
	before := int64(0)
	for n, bytes := range p.live {
		if bytes != before {
			p.print("H%dV%.1f", n, 100-percent(bytes, p.live[p.peak]))
		}
		before = bytes
	}
	p.print("Z\"/></svg>\n")
}

func (p *page) peakMark() {
	x, anchor := p.middle(p.peak), "middle"
	switch {
	case x < 15:
		anchor = "start"
	case x > 85:
		anchor = "end"
	}
	p.print(`<g id="peak"><line x1="%.5f%%" x2="%.5[1]f%%" y1="-58" y2="100%%"/><text x="%.5[1]f%%" y="-62" text-anchor="%s">peak: %s at node %d</text></g>
`, x, anchor, base.FormatSize(p.live[p.peak]), p.peak)
}

// nodeAxis numbers the nodes, once for each zoom. A few nodes also get their names.
func (p *page) nodeAxis(zooms []int) {
	nodes := len(p.Nodes)
	for _, z := range zooms {
		step := 1
		for k := 0; nodes > 16*z*step; k++ {
			step = step * [...]int{4, 5, 4}[k%3] / 2 // 1, 2, 5, 10, ...
		}
		p.print(`<g class="axis at%d">`, z)
		for n := 0; n < nodes; n += step {
			p.print(`<text x="%.5f%%" y="100%%" dy="16">%d</text>`, p.middle(n), n)
		}
		p.print("</g>\n")
	}
	if nodes <= 16 {
		for n, node := range p.Nodes {
			p.print(`<svg class="node" x="%.2f%%" y="100%%" width="%.2f%%" height="40"><text x="50%%" y="32">%s</text></svg>`, p.x(n), p.x(1), node.Name)
		}
	}
}
