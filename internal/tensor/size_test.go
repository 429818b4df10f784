package tensor

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// formula is a size, and what it is for given dimensions.
type formula struct {
	Size
	of func(dims []int) int
}

func randomFormula(rng *rand.Rand, most []int, depth int) formula {
	if depth == 0 || rng.IntN(6) == 0 {
		if n := rng.IntN(9) - 2; rng.IntN(3) == 0 {
			return formula{Fixed(n), func([]int) int { return n }}
		}
		i := rng.IntN(len(most))
		return formula{Dimension(i, fmt.Sprint("n", i), i, most[i]), func(dims []int) int { return dims[i] }}
	}
	a, b := randomFormula(rng, most, depth-1), randomFormula(rng, most, depth-1)
	both := func(s Size, f func(a, b int) int) formula {
		return formula{s, func(dims []int) int { return f(a.of(dims), b.of(dims)) }}
	}
	switch rng.IntN(9) {
	case 7, 8:
		n := 1 + rng.IntN(4)
		return both(a.Over(n), func(a, _ int) int { return (a + (-a%n+n)%n) / n })
	case 0, 1:
		return both(a.Add(b.Size), func(a, b int) int { return a + b })
	case 2:
		return both(a.Sub(b.Size), func(a, b int) int { return a - b })
	case 3:
		return both(a.Mul(b.Size), func(a, b int) int { return a * b })
	case 4:
		return both(a.AtMost(b.Size), func(a, b int) int { return min(a, b) })
	case 5:
		return both(a.AtLeast(b.Size), func(a, b int) int { return max(a, b) })
	}
	return both(a.Div(b.AtLeast(One)), func(a, b int) int { b = max(b, 1); return (a - (a%b+b)%b) / b })
}

func TestRandomSizesKeepTheirValuesAndBounds(t *testing.T) {
	most := []int{3, 7, 12}
	for seed := range uint64(3000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		f, d := randomFormula(rng, most, 4), randomFormula(rng, most, 1)
		q, r := f.Split(d.Size)
		var b Binding
		for range 8 {
			dims := make([]int, len(most))
			for i := range dims {
				dims[i] = i + rng.IntN(most[i]+1-i)
				b.Set(i, dims[i])
			}
			if got, want := b.Value(f.Size), f.of(dims); got != want || got < f.Min() || got > f.Max() {
				t.Fatalf("seed %d: %s at %v is %d, want %d, from %d to %d", seed, f, dims, got, want, f.Min(), f.Max())
			}
			if got := b.Value(q)*d.of(dims) + b.Value(r); got != f.of(dims) {
				t.Fatalf("seed %d: %s split by %s is %s and %s, which make %d at %v", seed, f, d, q, r, got, dims)
			}
		}
	}
}

func TestAlgebraMakesSizesEqual(t *testing.T) {
	n, m := Dimension(0, "n", 0, 100), Dimension(1, "m", 0, 100)
	quotient, exact := n.Mul(n).Sub(m.Mul(m)).Exact(n.Add(m))
	for want, got := range map[string]Size{
		"n*m+n": m.Plus(1).Mul(n), "n-m": quotient, "16*n": n.Times(64).Div(Fixed(4)), "n": n.Times(4).Over(4).AtMost(Fixed(100)), "0": n.Sub(n),
		"min(5, n)": n.AtMost(Fixed(5)), "idiv(n+3, 4)": n.Over(4), "idiv(n, 10)-1": n.Plus(-10).Div(Fixed(5)).Plus(-2).Div(Fixed(2)).Plus(1),
		"k-1": Dimension(2, "k", 1, 100).Plus(-1).AtLeast(Fixed(0)), "max(1, n)": n.AtLeast(One), "m-max(0, n-3)": m.Sub(n.Plus(-3).AtLeast(Size{})),
	} {
		if got.String() != want || !exact {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if _, exact := n.Plus(1).Exact(n); exact || n.Equal(m) || !n.AtMost(m).Equal(m.AtMost(n)) {
		t.Error("n divides n + 1, or equals m, or the lesser depends on the order")
	}
}

func TestAProductHasTheMaxOfItsFactors(t *testing.T) {
	b, l := Dimension(0, "b", 0, 4), Dimension(1, "l", 0, 50)
	for _, shape := range []Shape{{b, l.Plus(-1)}, {b.Plus(-1), l.Plus(-2), l.Plus(-2)}, {b, l.Plus(-10).Div(Fixed(5)), Fixed(3)}} {
		if got, want := shape.Count().Max(), ShapeOf(shape.Max()...).Count().Max(); got != want {
			t.Errorf("%s: got %d, want %d", shape, got, want)
		}
	}
}

func TestLongSumsStayShortAndEqual(t *testing.T) {
	var b Binding
	var parts []Size
	var running Size
	for i := range 10000 {
		parts = append(parts, Dimension(i, "n", 0, 5))
		b.Set(i, i%3)
		if running = running.Add(parts[i]); len(running.terms) > mostTerms {
			t.Fatalf("a sum has %d terms", len(running.terms))
		}
	}
	total := Sum(parts...)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	if !total.Equal(Sum(parts...)) || b.Value(total) != 9999 || b.Value(running) != 9999 || running.Max() != 50000 {
		t.Errorf("got %d and %d, of at most %d", b.Value(total), b.Value(running), running.Max())
	}
}

func TestSizesSaturate(t *testing.T) {
	n := Dimension(0, "n", 0, 1<<53)
	if got := n.Mul(n).Mul(n).Max(); got != huge || ShapeOf(1<<40, 1<<40).Count().Max() != huge {
		t.Errorf("got %d", got)
	}
}
