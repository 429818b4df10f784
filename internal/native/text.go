package native

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"

	"github.com/gorun-gpu/gorun/internal/base"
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

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText undoes what editors do to a file: a byte-order mark, UTF-16, other
// line ends, a #! line. It also drops the NUL that ends a saved C string.
func decodeText(code []byte) (string, error) {
	text := string(code)
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(code) >= 2 && len(code)%2 == 0 && order.Uint16(code) == 0xfeff {
			units := make([]uint16, len(code)/2)
			for i := range units {
				units[i] = order.Uint16(code[2*i:])
			}
			text = string(utf16.Decode(units))
		}
	}
	text = lineEnds.Replace(strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\x00"))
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
	if len(code) > maxTextSize {
		return "", tooLarge(int64(len(code)))
	}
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

func tooLarge(size int64) error {
	return base.Invalidf("got %s of text, want at most %s", base.FormatSize(size), base.FormatSize(maxTextSize))
}
