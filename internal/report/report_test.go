package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"
)

// small has its peak, of 1792 bytes, at node 2.
func small() *Graph {
	return &Graph{
		Name: "small", Device: "a device", Alignment: 256,
		FeatureSize: 3072, RefreshableSize: 2048, LowerBound: 1792, UnsharedSize: 2560, ConstSize: 4096, FixedSize: 1024,
		Nodes: []Node{{Name: "embed", Reads: []string{"x", "w"}, Writes: []string{"a"}}, {Name: "mix"}, {Name: "widen"}, {Name: "sum"}},
		Temps: []Tensor{
			{Name: "a", Offset: 1024, Size: 512, Start: 0, Stop: 2},
			{Name: "b", Offset: 0, Size: 512, Start: 1, Stop: 3},
			{Name: "c", Offset: 1024, Size: 1024, Start: 2, Stop: 4},
			{Name: "d", Offset: 512, Size: 100, Start: 2, Stop: 3},
			{Name: "e", Offset: 0, Size: 256, Start: 3, Stop: 4},
		},
		Resident: []Tensor{{Name: "cache", Home: "fixed, p2p", Size: 1024}, {Name: "w", Home: "const", Size: 4096}},
	}
}

// named is small with one text in every place that takes a user's.
func named(name string) *Graph {
	g := small()
	g.Name, g.Device = name, name
	for i := range g.Nodes {
		g.Nodes[i] = Node{name, []string{name}, []string{name}}
	}
	for _, list := range [][]Tensor{g.Temps, g.Resident} {
		for i := range list {
			list[i].Name = name
		}
	}
	return g
}

// large has tensors that nest, as those of training do.
func large(n int) *Graph {
	size := int64(n) * 256
	g := &Graph{Name: "large", Alignment: 256, RefreshableSize: size, LowerBound: size, UnsharedSize: size, Nodes: make([]Node, 2*n)}
	for i := range n {
		g.Temps = append(g.Temps, Tensor{Name: fmt.Sprint("t", i), Type: "f32[64]", Offset: int64(i) * 256, Size: 256, Start: i, Stop: 2*n - i})
	}
	return g
}

func render(t *testing.T, g *Graph) string {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, g); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestPagesAreWholeAndSelfContained(t *testing.T) {
	for want, g := range map[string]*Graph{
		"14.3% above the lower bound":        small(),
		"What holds the peak, by kind":       large(100),
		"No tensor needs refreshable memory": {Alignment: 256},
		"every dimension at its max":         {Alignment: 256, Dynamic: true, Nodes: make([]Node, 1), Temps: []Tensor{{Stop: 1}}},
	} {
		page := render(t, g)
		if !strings.Contains(page, want) || !strings.HasSuffix(page, "</html>\n") {
			t.Errorf("the page lacks %q or its end", want)
		}
		for _, bad := range []string{"%!", "NaN", "Inf", "://", "src=", "url(", "@import", "<link", "<script"} {
			if strings.Contains(page, bad) {
				t.Errorf("the page with %q has %q", want, bad)
			}
		}
	}
}

func TestWriteReturnsTheWritersError(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if err := Write(w, large(100)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want %v", err, io.ErrClosedPipe)
	}
}

func FuzzNamesAddNoMarkup(f *testing.F) {
	f.Add(hostile)
	f.Fuzz(func(t *testing.T, name string) {
		page, plain := render(t, named(name)), render(t, named("x"))
		for _, mark := range []string{"<", ">", `"`, "'", "\n", "\x00", "\u202e"} {
			if got, want := strings.Count(page, mark), strings.Count(plain, mark); got != want {
				t.Errorf("got %q %d times, want %d", mark, got, want)
			}
		}
		if !utf8.ValidString(page) {
			t.Error("the page is not UTF-8")
		}
	})
}
