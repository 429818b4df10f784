package report

import (
	"cmp"
	"slices"
)

// table writes a section with a row for each of n things. Rows past the first few
// are folded away, so that a browser lays them out only when asked.
func (p *page) table(id, title string, columns markup, n, shown int, row func(i int)) {
	if n == 0 {
		return
	}
	rows := func(from, to int) {
		p.print("<table><thead><tr>%s</tr></thead><tbody>\n", columns)
		for i := from; i < to; i++ {
			row(i)
		}
		p.print("</tbody></table>")
	}
	p.print(`<section id="%s"><h2>%s</h2>`, id, title)
	if n <= 2*shown {
		shown = n
	}
	rows(0, shown)
	const perFold = 2000
	for from := shown; from < n; from += perFold {
		to := min(from+perFold, n)
		p.print("<details><summary>Rows %d to %d of %d</summary>", from+1, to, n)
		rows(from, to)
		p.print("</details>")
	}
	p.print("</section>\n")
}

// bar writes a cell with a share of whole, drawn against the largest share.
func (p *page) bar(part, largest, whole int64) {
	p.print(`<td class="bar"><i style="--fill:%.1f%%"></i>%s</td>`, percent(part, largest), share(part, whole))
}

// groupTable adds up the holders that are alike, where they are too many to read.
func (p *page) groupTable() {
	type kind struct{ node, dtype string }
	type group struct {
		kind
		tensors int
		bytes   int64
	}
	var groups []*group
	byKind := map[kind]*group{}
	for _, i := range p.holders {
		t := p.Temps[i]
		k := kind{p.Nodes[t.Start].Name, t.Type}
		if byKind[k] == nil {
			byKind[k] = &group{kind: k}
			groups = append(groups, byKind[k])
		}
		byKind[k].tensors++
		byKind[k].bytes += p.aligned(t)
	}
	if len(p.holders) <= 10 || len(groups) > len(p.holders)/2 {
		return
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.bytes, a.bytes) })
	const columns = `<th>First used by<th>Type<th class="number">Size<th>Share of the peak<th class="number">Tensors`
	p.table("groups", "What holds the peak, by kind", columns, len(groups), 5, func(i int) {
		g := groups[i]
		p.print(`<tr><td>%s</td><td>%s</td><td class="number">%s</td>`, g.node, g.dtype, size(g.bytes))
		p.bar(g.bytes, groups[0].bytes, p.live[p.peak])
		p.print("<td class=\"number\">%d</td></tr>\n", g.tensors)
	})
}

func (p *page) holderTable() {
	const columns = `<th>Tensor<th>Type<th class="number">Size<th>Share of the peak<th class="number">Live on nodes<th>First used by<th>Last used by`
	p.table("holders", "What holds the peak", columns, len(p.holders), 10, func(k int) {
		i := p.holders[k]
		t := p.Temps[i]
		p.print(`<tr><td><a href="#t%d">%s</a></td><td>%s</td><td class="number">%s</td>`, i, t.Name, t.Type, size(t.Size))
		p.bar(p.aligned(t), p.aligned(p.Temps[p.holders[0]]), p.live[p.peak])
		p.print("<td class=\"number\">%s</td><td>%s</td><td>%s</td></tr>\n", life(t), p.Nodes[t.Start].Name, p.Nodes[t.Stop-1].Name)
	})
}

func (p *page) residentTable() {
	const columns = `<th>Tensor<th>Type<th class="number">Size<th>Share<th>Memory<th class="number">Offset`
	tensors := slices.SortedStableFunc(slices.Values(p.Resident), func(a, b Tensor) int { return cmp.Compare(b.Size, a.Size) })
	p.table("resident", "Constants and fixed tensors", columns, len(tensors), 10, func(i int) {
		t := tensors[i]
		p.print(`<tr><td>%s</td><td>%s</td><td class="number">%s</td>`, t.Name, t.Type, size(t.Size))
		p.bar(p.aligned(t), p.aligned(tensors[0]), p.ConstSize+p.FixedSize)
		p.print("<td>%s</td><td class=\"number\">%d</td></tr>\n", t.Home, t.Offset)
	})
}

func (p *page) nodeTable() {
	const columns = `<th class="index">Node<th>Runs<th>Reads<th>Writes<th class="number">Bytes live<th>Share of the peak`
	names := func(list []string) {
		p.print("<td>")
		for i, name := range list {
			p.print("%s<bdi>%s</bdi>", flag(i > 0, ", "), name)
		}
		p.print("</td>")
	}
	p.table("nodes", "Nodes", columns, len(p.Nodes), 20, func(n int) {
		node, peak := p.Nodes[n], p.live[p.peak]
		p.print(`<tr%s><td class="index">%d</td><td>%s</td>`, flag(peak > 0 && p.live[n] == peak, ` class="holder"`), n, node.Name)
		names(node.Reads)
		names(node.Writes)
		p.print(`<td class="number">%s</td>`, size(p.live[n]))
		p.bar(p.live[n], peak, peak)
		p.print("</tr>\n")
	})
}

func (p *page) tempTable() {
	const columns = `<th>Tensor<th>Type<th class="number">Size<th class="number">Offset<th class="number">Live on nodes`
	p.table("temps", "Tensors in refreshable memory", columns, len(p.Temps), 20, func(i int) {
		t := p.Temps[i]
		p.print(`<tr%s><td><a href="#t%d">%s</a></td><td>%s</td><td class="number">%s</td><td class="number">%d</td><td class="number">%s</td></tr>
`, flag(p.holdsPeak(t), ` class="holder"`), i, t.Name, t.Type, size(t.Size), t.Offset, life(t))
	})
}
