package config

import (
	"fmt"
	"strings"
)

// The parser's time and memory grow with the depth and the length of each
// key's full name, so both are bounded before it sees the text.
const (
	maxNesting   = 8
	maxKeyLength = 128
)

// cut is the end of a line, where TOML text can be cut short and stay valid.
type cut struct {
	line, offset int
	closers      string // the brackets that must then follow
}

// scanner follows TOML's strings, comments and brackets, and nothing else.
type scanner struct {
	text    string
	at      int
	line    int
	closers string // for the open brackets, innermost first
	length  int    // bytes of the current key or value, less spaces
	dots    int    // in the current key or value
	cuts    []cut
}

// scan holds text to the limits on nesting and keys, and returns its cuts, of
// which the last is its end. Other faults are left to the parser.
func scan(text string) ([]cut, error) {
	s := scanner{text: text, line: 1}
	for s.at < len(text) {
		if fault := s.step(); fault != "" {
			return nil, &lineError{s.line, fault}
		}
	}
	return append(s.cuts, cut{s.line, len(text), ""}), nil
}

func (s *scanner) step() (fault string) {
	c := s.text[s.at]
	s.at++
	switch c {
	case ' ', '\t', '\r':
	case '#':
		comment, _, _ := strings.Cut(s.text[s.at:], "\n")
		s.at += len(comment)
	case '"', '\'':
		start := s.at - 1
		s.skipString(c)
		s.length += s.at - start
		s.line += strings.Count(s.text[start:s.at], "\n")
	case '.':
		s.dots++
	case '\n', '=', ',', '[', ']', '{', '}':
		if (c == '=' || c == ']') && s.length > maxKeyLength {
			return fmt.Sprintf("got a key or list entry of %d bytes, want at most %d", s.length, maxKeyLength)
		}
		s.separate(c)
	default:
		s.length++
	}
	if len(s.closers) > maxNesting || s.dots > maxNesting {
		return fmt.Sprintf("got brackets or dotted keys nested past the limit of %d levels", maxNesting)
	}
	return ""
}

func (s *scanner) separate(c byte) {
	s.length, s.dots = 0, 0
	switch c {
	case '\n':
		s.cuts = append(s.cuts, cut{s.line, s.at, s.closers})
		s.line++
	case '[':
		s.closers = "]" + s.closers
	case '{':
		s.closers = "}" + s.closers
	case ']', '}':
		s.closers = s.closers[min(1, len(s.closers)):]
	}
}

// skipString moves past a string whose first quote was just read.
func (s *scanner) skipString(quote byte) {
	end := string(quote)
	if strings.HasPrefix(s.text[s.at:], end+end) {
		end, s.at = end+end+end, s.at+2
	}
	for ; s.at < len(s.text) && !strings.HasPrefix(s.text[s.at:], end); s.at++ {
		if len(end) == 1 && s.text[s.at] == '\n' {
			return
		}
		if quote == '"' && s.text[s.at] == '\\' {
			s.at++
		}
	}
	s.at = min(s.at+len(end), len(s.text))
	// A multi-line string may have quotes of its own just before its last three.
	for len(end) > 1 && s.at < len(s.text) && s.text[s.at] == quote {
		s.at++
	}
}
