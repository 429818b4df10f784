// Package pattern matches Lua 5.1's string patterns, and can be interrupted.
package pattern

import (
	"fmt"
	"strings"
)

const (
	maxCaptures = 32
	maxDepth    = 10_000 // repetitions and captures that may yet backtrack
	pollSteps   = 1 << 14
	noMatch     = -1
)

// The lengths of a Capture that is not a piece of text.
const (
	// Unfinished marks a capture that the pattern has not closed.
	Unfinished = -1
	// Position marks the capture "()".
	Position = -2
)

// Capture is a part of the subject.
type Capture struct{ Start, Length int }

// Host is told of a match's troubles. Its methods may panic to abandon the match.
type Host interface {
	// Fail reports a fault in the pattern, and must not return.
	Fail(message string)
	// Poll is called now and then during a long match.
	Poll()
}

// Matcher matches one pattern against one subject.
type Matcher struct {
	Subject, Pattern string
	Host             Host

	captures [maxCaptures]Capture
	count    int
	depth    int
	steps    int
}

// At tries the pattern at one offset, and returns where the match ends.
// "^" is an ordinary character to it.
func (m *Matcher) At(start int) (end int, ok bool) {
	m.count, m.depth = 0, 0
	end = m.match(start, 0)
	return end, end != noMatch
}

// Captures returns those of the last match, valid until the next.
func (m *Matcher) Captures() []Capture { return m.captures[:m.count] }

// IsPlain reports whether a pattern can only match its own text.
func IsPlain(pattern string) bool { return !strings.ContainsAny(pattern, "^$*+?.([%-") }

func (m *Matcher) spend(steps int) {
	if m.steps += steps; m.steps > pollSteps {
		m.steps = 0
		m.Host.Poll()
	}
}

// match matches Pattern[p:] at Subject[s:].
func (m *Matcher) match(s, p int) int {
	if m.depth++; m.depth > maxDepth {
		m.Host.Fail(fmt.Sprintf("pattern too complex (the limit is %d repetitions and captures)", maxDepth))
	}
	m.spend(1)
	for s != noMatch && p < len(m.Pattern) {
		s, p = m.item(s, p)
	}
	m.depth--
	return s
}

// item matches one item and returns where both go on. An item that may
// backtrack matches the rest of the pattern too.
func (m *Matcher) item(s, p int) (int, int) {
	pattern, done := m.Pattern, len(m.Pattern)
	var next byte
	if p+1 < done {
		next = pattern[p+1]
	}
	switch c := pattern[p]; {
	case c == '(' && next == ')':
		return m.open(s, p+2, Position), done
	case c == '(':
		return m.open(s, p+1, Unfinished), done
	case c == ')':
		return m.close(s, p+1), done
	case c == '$' && p+1 == done:
		if s < len(m.Subject) {
			s = noMatch
		}
		return s, done
	case c == '%' && next == 'b':
		return m.balance(s, p+2), p + 4
	case c == '%' && next == 'f':
		return m.frontier(s, p+2)
	case c == '%' && '0' <= next && next <= '9':
		return m.again(s, int(next)-'1'), p + 2
	}
	return m.repeated(s, p)
}

// repeated matches a class with any of "?*+-" after it.
func (m *Matcher) repeated(s, p int) (int, int) {
	end, done := m.classEnd(p), len(m.Pattern)
	class := m.Pattern[p:end]
	var suffix byte
	if end < done {
		suffix = m.Pattern[end]
	}
	switch suffix {
	case '*':
		return m.longest(s, 0, class, end+1), done
	case '+':
		return m.longest(s, 1, class, end+1), done
	case '-':
		return m.shortest(s, class, end+1), done
	case '?':
		if m.has(s, class) {
			if result := m.match(s+1, end+1); result != noMatch {
				return result, done
			}
		}
		return s, end + 1
	}
	if !m.has(s, class) {
		return noMatch, done
	}
	return s + 1, end
}

func (m *Matcher) longest(s, least int, class string, p int) int {
	n := 0
	for m.has(s+n, class) {
		n++
	}
	for ; n >= least; n-- {
		if result := m.match(s+n, p); result != noMatch {
			return result
		}
	}
	return noMatch
}

func (m *Matcher) shortest(s int, class string, p int) int {
	for ; ; s++ {
		if result := m.match(s, p); result != noMatch || !m.has(s, class) {
			return result
		}
	}
}

func (m *Matcher) open(s, p, length int) int {
	if m.count == maxCaptures {
		m.Host.Fail("too many captures")
	}
	m.captures[m.count] = Capture{s, length}
	m.count++
	result := m.match(s, p)
	if result == noMatch {
		m.count--
	}
	return result
}

func (m *Matcher) close(s, p int) int {
	i := m.count - 1
	for i >= 0 && m.captures[i].Length != Unfinished {
		i--
	}
	if i < 0 {
		m.Host.Fail("invalid pattern capture")
	}
	m.captures[i].Length = s - m.captures[i].Start
	result := m.match(s, p)
	if result == noMatch {
		m.captures[i].Length = Unfinished
	}
	return result
}

// again matches the text of capture i once more.
func (m *Matcher) again(s, i int) int {
	if i < 0 || i >= m.count || m.captures[i].Length == Unfinished {
		m.Host.Fail("invalid capture index")
	}
	c := m.captures[i]
	m.spend(1 + c.Length/64)
	if c.Length == Position || !strings.HasPrefix(m.Subject[s:], m.Subject[c.Start:c.Start+c.Length]) {
		return noMatch
	}
	return s + c.Length
}

func (m *Matcher) balance(s, p int) int {
	if p+1 >= len(m.Pattern) {
		m.Host.Fail("unbalanced pattern")
	}
	opener, closer := m.Pattern[p], m.Pattern[p+1]
	if s == len(m.Subject) || m.Subject[s] != opener {
		return noMatch
	}
	for open, i := 1, s+1; i < len(m.Subject); i++ {
		m.spend(1)
		switch m.Subject[i] {
		case closer:
			if open--; open == 0 {
				return i + 1
			}
		case opener:
			open++
		}
	}
	return noMatch
}

func (m *Matcher) frontier(s, p int) (int, int) {
	if p == len(m.Pattern) || m.Pattern[p] != '[' {
		m.Host.Fail("missing '[' after '%f' in pattern")
	}
	end := m.classEnd(p)
	var before, after byte
	if s > 0 {
		before = m.Subject[s-1]
	}
	if s < len(m.Subject) {
		after = m.Subject[s]
	}
	if set := m.Pattern[p:end]; inSet(before, set) || !inSet(after, set) {
		return noMatch, end
	}
	return s, end
}
