package tensor

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Binding has the values of a graph's dimensions in one run. It is for one goroutine at a time.
// A nil one serves for fixed sizes.
type Binding struct {
	dims  []int
	known map[*atom]int
}

// Set gives a dimension its value, and reports whether that is a change.
func (b *Binding) Set(number, value int) bool {
	for len(b.dims) <= number {
		b.dims = append(b.dims, -1)
	}
	if b.dims[number] == value {
		return false
	}
	b.dims[number] = value
	clear(b.known)
	return true
}

// Value returns what s is now.
func (b *Binding) Value(s Size) int {
	total := s.constant
	for _, t := range s.terms {
		product := t.times
		for _, a := range t.atoms {
			product = times(product, b.atom(a))
		}
		total = plus(total, product)
	}
	return total
}

func (b *Binding) atom(a *atom) int {
	if a.kind == dimension {
		return b.dims[a.dim]
	}
	value, ok := b.known[a]
	if ok {
		return value
	}
	switch value = b.Value(a.a); a.kind {
	case quotient:
		value = floorDiv(value, b.Value(a.b))
	case lesser:
		value = min(value, b.Value(a.b))
	}
	if b.known == nil {
		b.known = map[*atom]int{}
	}
	b.known[a] = value
	return value
}

// Values returns what a shape is now.
func (b *Binding) Values(shape Shape) []int {
	values := make([]int, len(shape))
	for i, s := range shape {
		values[i] = b.Value(s)
	}
	return values
}

// Rule is a condition on a graph's dimensions, which each run must meet.
type Rule struct {
	// Slack must not be negative.
	Slack Size
	// Format and Args say what is wrong otherwise. A Size among them stands for its value.
	Format string
	Args   []any
}

// Check returns the error of a rule that is broken now.
func (b *Binding) Check(r Rule) error {
	if b.Value(r.Slack) >= 0 {
		return nil
	}
	args := make([]any, len(r.Args))
	for i, arg := range r.Args {
		if args[i] = arg; isSize(arg) {
			args[i] = b.Value(arg.(Size))
		}
	}
	return base.Invalidf(r.Format, args...)
}

func isSize(v any) bool { _, ok := v.(Size); return ok }

// String returns the number, or a formula of the dimensions' names.
func (s Size) String() string {
	const longest = 80
	if text := s.spell(3); len(text) <= longest || len(s.all()) == 1 && len(s.terms[0].atoms) == 1 && s.terms[0].atoms[0].kind == dimension {
		return text
	}
	return "(a formula of dimensions)"
}

// spell goes only so deep into atoms.
func (s Size) spell(depth int) string {
	if s.IsFixed() {
		return strconv.Itoa(s.constant)
	}
	if depth == 0 {
		return "..."
	}
	var b strings.Builder
	for i, t := range s.all() {
		var factors []string
		if n := max(t.times, -t.times); n != 1 || len(t.atoms) == 0 {
			factors = append(factors, strconv.Itoa(n))
		}
		for _, a := range t.atoms {
			if a.kind == lesser && a.high <= 0 { // as AtLeast makes it
				t.times, factors = -t.times, append(factors, fmt.Sprintf("max(%s, %s)", a.a.Times(-1).spell(depth-1), a.b.Times(-1).spell(depth-1)))
			} else {
				factors = append(factors, a.spell(depth-1))
			}
		}
		if t.times < 0 {
			b.WriteByte('-')
		} else if i > 0 {
			b.WriteByte('+')
		}
		b.WriteString(strings.Join(factors, "*"))
	}
	return b.String()
}

func (a *atom) spell(depth int) string {
	switch a.kind {
	case dimension:
		return a.name
	case bracket:
		return "(" + a.a.spell(depth) + ")"
	case quotient:
		return fmt.Sprintf("idiv(%s, %s)", a.a.spell(depth), a.b.spell(depth))
	default:
		return fmt.Sprintf("min(%s, %s)", a.a.spell(depth), a.b.spell(depth))
	}
}
