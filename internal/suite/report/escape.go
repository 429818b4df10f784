package report

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text writes each byte of s that is not UTF-8 as \xNN, so that JSON keeps it.
func Text(s string) string { return escape(s, func(rune) bool { return false }) }

// Line also escapes every control character, which XML cannot hold and a terminal
// would obey.
func Line(s string) string { return escape(s, isControl) }

// Lines is Line, but keeps newlines and tabs.
func Lines(s string) string {
	return escape(s, func(r rune) bool { return isControl(r) && r != '\n' && r != '\t' })
}

func isControl(r rune) bool { return unicode.IsControl(r) || r == 0xfffe || r == 0xffff }

func escape(s string, unfit func(rune) bool) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unfit) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch broken := r == utf8.RuneError && size == 1; {
		case broken || size == 1 && unfit(r):
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case unfit(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}
