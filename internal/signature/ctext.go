package signature

import "strings"

// Token is a word, a literal or one other character of C text.
type Token struct {
	Text string
	At   int // its offset in the text
}

// StripComments replaces the comments of C, GLSL or PTX text with spaces, so
// that offsets and lines stay as they were.
func StripComments(text string) string {
	out := []byte(text)
	for at := 0; at < len(text); {
		end := at
		switch {
		case strings.HasPrefix(text[at:], "//"):
			end = logicalLineEnd(text, at)
		case strings.HasPrefix(text[at:], "/*"):
			end = endOf(text, at+2, "*/")
		default:
			at = tokenEnd(text, at)
		}
		for ; at < end; at++ {
			if out[at] != '\n' {
				out[at] = ' '
			}
		}
	}
	return string(out)
}

// Tokens splits C text without comments, and leaves out preprocessor lines.
func Tokens(text string) (tokens []Token) {
	for at := 0; at < len(text); {
		switch c := text[at]; {
		case c <= ' ' || c == '\\':
			at++
		case c == '#':
			at = logicalLineEnd(text, at)
		default:
			end := tokenEnd(text, at)
			tokens, at = append(tokens, Token{text[at:end], at}), end
		}
	}
	return tokens
}

// LineOf returns the number of the line that holds an offset.
func LineOf(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func tokenEnd(text string, at int) int {
	switch c := text[at]; {
	case c == '"' || c == '\'':
		return literalEnd(text, at)
	case !isWordByte(c):
		return at + 1
	}
	end := wordEnd(text, at)
	for !isIdentifier(text[at:end]) && end+1 < len(text) && text[end] == '\'' && isWordByte(text[end+1]) {
		end = wordEnd(text, end+1) // 1'000
	}
	if word := text[at:end]; word[len(word)-1] == 'R' && len(word) <= 3 && strings.HasPrefix(text[end:], `"`) {
		const longestDelimiter = 16
		if delimiter, _, ok := strings.Cut(text[end+1:min(len(text), end+2+longestDelimiter)], "("); ok {
			return endOf(text, end, ")"+delimiter+`"`)
		}
	}
	return end
}

// endOf returns the offset after the next mark, or the end of the text.
func endOf(text string, at int, mark string) int {
	if i := strings.Index(text[at:], mark); i >= 0 {
		return at + i + len(mark)
	}
	return len(text)
}

// logicalLineEnd returns the offset of the next line end that is not escaped.
func logicalLineEnd(text string, at int) int {
	for at++; at < len(text) && (text[at] != '\n' || text[at-1] == '\\'); at++ {
	}
	return at
}

// literalEnd returns the offset after a quoted literal, or the end of its line.
func literalEnd(text string, at int) int {
	for i := at + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '\n':
			return i
		case text[at]:
			return i + 1
		}
	}
	return len(text)
}

func wordEnd(text string, at int) int {
	for at < len(text) && isWordByte(text[at]) {
		at++
	}
	return at
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

func isIdentifier(token string) bool {
	return token != "" && token[0] > '9' && wordEnd(token, 0) == len(token) || strings.HasPrefix(token, "$")
}

// Nesting returns how a token changes the depth of brackets.
func (t Token) Nesting() int {
	switch t.Text {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	default:
		return 0
	}
}

// Closer returns the index of the bracket that closes tokens[open], or the last.
func Closer(tokens []Token, open int) int {
	depth := 0
	for i := open; i < len(tokens); i++ {
		if depth += tokens[i].Nesting(); depth <= 0 {
			return i
		}
	}
	return len(tokens) - 1
}
