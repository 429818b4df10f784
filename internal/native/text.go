package native

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/signature"
)

// The limits on what a compiler is given. NVRTC runs within this process, so it
// must not meet nesting that could exhaust its stack.
const (
	maxTextSize = 16 << 20
	maxNesting  = 1000
	// maxOperators is for one expression, where each may nest the rest.
	maxOperators = 50000
)

// decodeText is fileio.DecodeText that also makes a comment of a #! line, and drops
// the NUL that ends a saved C string.
func decodeText(code []byte) (string, error) {
	decoded, err := fileio.DecodeText(code)
	if err != nil {
		return "", base.Errorf(base.Compile, "%v", err)
	}
	text := strings.TrimRight(string(decoded), "\x00")
	if strings.HasPrefix(text, "#!") {
		text = "//" + text[2:]
	}
	if at := strings.IndexByte(text, 0); at >= 0 {
		hint := ""
		if bytes.HasPrefix(code, []byte("\x7fELF")) || bytes.HasPrefix(code, []byte("\x03\x02\x23\x07")) {
			hint = "; compiled code goes in a .cubin or .spv file"
		}
		return "", base.Errorf(base.Compile, "got a NUL byte on line %d, want text%s", signature.LineOf(text, at), hint)
	}
	return text, nil
}

// compilerText is decodeText for CUDA C and GLSL.
func compilerText(code []byte) (string, error) {
	text, err := decodeText(code)
	if err != nil {
		return "", err
	}
	return text, checkNesting(signature.StripComments(text))
}

func checkNesting(text string) error {
	depth, operators := 0, 0
	for at := range len(text) {
		switch text[at] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth = max(0, depth-1)
		}
		switch text[at] {
		case ';', ',', '#':
			operators = 0
		case '!', '~', '+', '-', '*', '/', '%', '&', '|', '^', '<', '>', '=', '?', '(', '[':
			operators++
		}
		if depth > maxNesting || operators > maxOperators {
			return base.Errorf(base.Compile, "line %d nests brackets more than %d deep, or has more than %d operators in one expression",
				signature.LineOf(text, at), maxNesting, maxOperators)
		}
	}
	return nil
}

// stray matches a string, or with its group set, a space, a punctuation mark or
// an invisible character from outside ASCII.
var stray = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|([^\x00-\x7f\pL\pM\pN\x{fffd}])`)

// strayCharacter describes the first character that a web page or a word processor
// left in code, which compilers show as broken bytes. It returns "" for none.
func strayCharacter(name, text string) string {
	bare := signature.StripComments(text)
	for at := 0; ; {
		m := stray.FindStringSubmatchIndex(bare[at:])
		if m == nil {
			return ""
		}
		if m[2] >= 0 {
			r, _ := utf8.DecodeRuneInString(bare[at+m[2]:])
			return fmt.Sprintf("%s:%d: the character %U is allowed only in strings and comments\n", name, signature.LineOf(bare, at+m[2]), r)
		}
		at += m[1]
	}
}
