package base

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Quote quotes a user's text for a message, cut short if it is long.
func Quote(text string) string {
	const most = 120
	if len(text) <= most {
		return strconv.Quote(text)
	}
	end := most
	for end > most-utf8.UTFMax+1 && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(text[:end]) + "..."
}

// Nearest returns the candidate that is spelt most like name, and whether it
// is near enough to be a likely slip.
func Nearest(name string, candidates []string) (nearest string, likely bool) {
	name = strings.ToLower(name[:min(len(name), 100)])
	best := -1
	for _, c := range candidates {
		if d := distance(name, strings.ToLower(c)); best < 0 || d < best || d == best && c < nearest {
			nearest, best = c, d
		}
	}
	return nearest, best >= 0 && best <= max(1, (len(name)+1)/3)
}

// Unknown is the InvalidArgument error for a name that is not among the known
// ones; what is a noun such as "key". It always suggests the nearest.
func Unknown(what, name string, known []string) error {
	nearest, likely := Nearest(name, known)
	switch {
	case len(known) == 0:
		return Invalidf("unknown %s %s; there are none", what, Quote(name))
	case likely:
		return Invalidf("unknown %s %s; did you mean %q?", what, Quote(name), nearest)
	default:
		return Invalidf("unknown %s %s; did you mean %q? Known: %s", what, Quote(name), nearest, JoinNames(known))
	}
}

// JoinNames lists names for a message, cut short if they are many.
func JoinNames(names []string) string {
	const most = 200
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + strconv.Itoa(len(names)-most) + " more"
}

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := last[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], before[j-2]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}

// Count returns "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
