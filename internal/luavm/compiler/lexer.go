package compiler

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gorun-gpu/gorun/internal/luavm/number"
)

// The kinds of token that are not their own text.
const (
	tokenEOF    = "<eof>"
	tokenName   = "<name>"
	tokenNumber = "<number>"
	tokenString = "<string>"
)

type token struct {
	kind  string // a keyword or a symbol is its own kind
	text  string // as written
	value string // of a string, with its escapes read
	line  int    // on which the token ends
}

type lexer struct {
	text   string
	start  int // of the token being read
	at     int
	line   int
	tokens int
}

func isKeyword(word string) bool {
	switch word {
	case "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in",
		"local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while":
		return true
	}
	return false
}

func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
func isLetter(c byte) bool  { return c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }
func isNewline(c byte) bool { return c == '\n' || c == '\r' }

// newlineLength measures the line ending that text starts with.
func newlineLength(text string) int {
	if len(text) > 1 && isNewline(text[1]) && text[1] != text[0] {
		return 2
	}
	return 1
}

// failNear abandons the chunk, and quotes the token at fault.
func failNear(line int, near, message string) {
	const most = 80
	if len(near) > most {
		near = near[:most] + "..."
	}
	panic(&Error{Line: line, Message: fmt.Sprintf("%s near '%s'", message, near), Incomplete: near == tokenEOF})
}

// peek returns the byte at an offset from the cursor, or 0 past the end.
func (l *lexer) peek(offset int) byte {
	if l.at+offset < len(l.text) {
		return l.text[l.at+offset]
	}
	return 0
}

func (l *lexer) newline() {
	l.at += newlineLength(l.text[l.at:])
	l.line++
}

func (l *lexer) token(kind, value string) token {
	return token{kind: kind, text: l.text[l.start:l.at], value: value, line: l.line}
}

func (l *lexer) next() token {
	l.skipBlanks()
	if l.tokens++; l.tokens > maxTokens {
		fail(l.line, "the source has more than %d tokens", maxTokens)
	}
	l.start = l.at
	switch c := l.peek(0); {
	case l.at == len(l.text):
		return token{kind: tokenEOF, text: tokenEOF, line: l.line}
	case isLetter(c):
		l.skipWord()
		if word := l.text[l.start:l.at]; isKeyword(word) {
			return l.token(word, "")
		}
		return l.token(tokenName, "")
	case isDigit(c), c == '.' && isDigit(l.peek(1)):
		return l.number()
	case c == '"', c == '\'':
		return l.token(tokenString, l.quoted(c))
	case c == '[' && (l.peek(1) == '[' || l.peek(1) == '='):
		level, ok := l.longBracket()
		if !ok {
			failNear(l.line, l.text[l.at:l.at+1+level], "invalid long string delimiter")
		}
		return l.token(tokenString, l.long(level, "string"))
	}
	return l.symbol()
}

func (l *lexer) skipBlanks() {
	for {
		switch l.peek(0) {
		case '\n', '\r':
			l.newline()
		case ' ', '\t', '\v', '\f':
			l.at++
		case '-':
			if l.peek(1) != '-' {
				return
			}
			l.at += 2
			l.skipComment()
		default:
			return
		}
	}
}

func (l *lexer) skipComment() {
	if level, ok := l.longBracket(); ok {
		l.long(level, "comment")
		return
	}
	for l.at < len(l.text) && !isNewline(l.text[l.at]) {
		l.at++
	}
}

func (l *lexer) skipWord() {
	for isLetter(l.peek(0)) || isDigit(l.peek(0)) {
		l.at++
	}
}

func (l *lexer) symbol() token {
	rest := l.text[l.at:]
	_, size := utf8.DecodeRuneInString(rest)
	switch rest[:min(len(rest), 2)] {
	case "==", "~=", "<=", ">=", "::":
		size = 2
	case "..":
		size = 2
		if l.peek(2) == '.' {
			size = 3
		}
	}
	l.at += size
	t := l.token(rest[:size], "")
	switch r, _ := utf8.DecodeRuneInString(rest); {
	case r < ' ' || r == 0x7f || r == utf8.RuneError:
		t.text = fmt.Sprintf("char(%d)", rest[0])
	case r >= utf8.RuneSelf:
		failNear(l.line, t.text, fmt.Sprintf("the character %U is allowed only in strings and comments", r))
	}
	return t
}

func (l *lexer) number() token {
	for isDigit(l.peek(0)) || l.peek(0) == '.' {
		l.at++
	}
	if l.peek(0)|0x20 == 'e' && (l.peek(1) == '+' || l.peek(1) == '-') {
		l.at += 2
	}
	l.skipWord()
	t := l.token(tokenNumber, "")
	if _, ok := number.Parse(t.text); !ok {
		failNear(l.line, t.text, "malformed number")
	}
	return t
}

// longBracket reports whether "[", level times "=" and "[" are at the cursor.
func (l *lexer) longBracket() (level int, ok bool) {
	for l.peek(1+level) == '=' {
		level++
	}
	return level, l.peek(0) == '[' && l.peek(1+level) == '['
}

// long reads a long string or comment. Each line ending becomes "\n".
func (l *lexer) long(level int, what string) string {
	l.at += level + 2
	if isNewline(l.peek(0)) {
		l.newline()
	}
	length := strings.Index(l.text[l.at:], "]"+strings.Repeat("=", level)+"]")
	end := l.at + length
	if length < 0 {
		end = len(l.text)
	}
	var value strings.Builder
	for l.at < end {
		if c := l.text[l.at]; isNewline(c) {
			l.newline()
			value.WriteByte('\n')
		} else {
			l.at++
			value.WriteByte(c)
		}
	}
	if length < 0 {
		failNear(l.line, tokenEOF, "unfinished long "+what)
	}
	l.at += level + 2
	return value.String()
}

func (l *lexer) quoted(quote byte) string {
	var value strings.Builder
	for l.at++; ; {
		switch c := l.peek(0); {
		case l.at >= len(l.text):
			failNear(l.line, tokenEOF, "unfinished string")
		case isNewline(c):
			failNear(l.line, l.text[l.start:l.at], "unfinished string")
		case c == quote:
			l.at++
			return value.String()
		case c == '\\':
			l.at++
			value.WriteByte(l.escape())
		default:
			l.at++
			value.WriteByte(c)
		}
	}
}

// escape reads what follows a backslash.
func (l *lexer) escape() byte {
	c := l.peek(0)
	switch {
	case isNewline(c):
		l.newline()
		return '\n'
	case isDigit(c):
		before, code := l.text[l.start:l.at-1], 0
		for n := 0; n < 3 && isDigit(l.peek(0)); n++ {
			code = code*10 + int(l.peek(0)-'0')
			l.at++
		}
		if code > 255 {
			failNear(l.line, before, "escape sequence too large")
		}
		return byte(code)
	}
	l.at++
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		return "\a\b\f\n\r\t\v"[i]
	}
	return c
}
