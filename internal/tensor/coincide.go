package tensor

import (
	"math/bits"
	"math/rand/v2"
	"slices"
)

// Coincide reports whether s and t are the same for all of a sample of the dimensions' values that meet the rules.
// It sees what algebra misses, as that the even and the odd places of an axis add up to it. It is no proof.
func Coincide(s, t Size, dimensions []Size, rules []Rule) bool {
	const samples = 512
	var b Binding
	source, agreed := rand.NewPCG(0, 0), false
	for range samples {
		for number, d := range dimensions {
			// Formulas bend near the ends of a range, so each count of digits from an end is as likely.
			span, dice := uint64(d.Max()-d.Min()), source.Uint64()
			step := int(min(span, source.Uint64()%(1<<(dice>>2%uint64(bits.Len64(span)+1)))))
			if dice%4 == 0 {
				b.Set(number, d.Max()-step)
			} else {
				b.Set(number, d.Min()+step)
			}
		}
		if b.Value(s) == b.Value(t) {
			agreed = true
		} else if !slices.ContainsFunc(rules, func(r Rule) bool { return b.Value(r.Slack) < 0 }) {
			return false
		}
	}
	return agreed
}
