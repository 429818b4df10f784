package pattern

// classEnd returns the offset after the class at p: a character, "%x" or a set.
func (m *Matcher) classEnd(p int) int {
	pattern := m.Pattern
	switch pattern[p] {
	case '%':
		if p+1 == len(pattern) {
			m.Host.Fail("malformed pattern (ends with '%')")
		}
		return p + 2
	case '[':
		first := p + 1
		if first < len(pattern) && pattern[first] == '^' {
			first++
		}
		for i := first; i < len(pattern); i++ {
			if pattern[i] == '%' {
				i++
			} else if pattern[i] == ']' && i > first {
				m.spend(i - p)
				return i + 1
			}
		}
		m.Host.Fail("malformed pattern (missing ']')")
	}
	return p + 1
}

// has reports whether the subject has a character of the class at s.
func (m *Matcher) has(s int, class string) bool {
	if s >= len(m.Subject) {
		return false
	}
	m.spend(len(class))
	c := m.Subject[s]
	switch class[0] {
	case '.':
		return true
	case '%':
		return inNamed(c, class[1])
	case '[':
		return inSet(c, class)
	}
	return c == class[0]
}

// inSet takes the set with its brackets.
func inSet(c byte, set string) bool {
	set = set[1 : len(set)-1]
	listed := set[0] != '^'
	if !listed {
		set = set[1:]
	}
	for i := 0; i < len(set); i++ {
		var found bool
		switch {
		case set[i] == '%' && i+1 < len(set):
			i++
			found = inNamed(c, set[i])
		case i+2 < len(set) && set[i+1] == '-':
			found = set[i] <= c && c <= set[i+2]
			i += 2
		default:
			found = set[i] == c
		}
		if found {
			return listed
		}
	}
	return !listed
}

// inNamed tests c against "%" and name, in the C locale.
func inNamed(c, name byte) bool {
	const lower = 0x20
	letter, digit := 'a' <= c|lower && c|lower <= 'z', '0' <= c && c <= '9'
	var in bool
	switch name | lower {
	case 'a':
		in = letter
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = digit
	case 'l':
		in = letter && c&lower != 0
	case 'p':
		in = ' ' < c && c < 0x7f && !letter && !digit
	case 's':
		in = c == ' ' || '\t' <= c && c <= '\r'
	case 'u':
		in = letter && c&lower == 0
	case 'w':
		in = letter || digit
	case 'x':
		in = digit || 'a' <= c|lower && c|lower <= 'f'
	case 'z':
		in = c == 0
	default:
		return c == name
	}
	return in == (name&lower != 0)
}
