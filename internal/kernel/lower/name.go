package lower

import "strings"

// Identifier turns a user's name into a short run of ASCII letters, digits and
// underscores, which may be empty or start with a digit.
func Identifier(name string) string {
	const longest = 48
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name[:min(len(name), longest)])
}
