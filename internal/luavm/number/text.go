// Package number converts and computes with numbers as Lua 5.1 does on a
// system with the GNU C library.
package number

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Format writes x as C's "%.14g" does, but that a NaN has no sign.
func Format(x float64) string {
	if whole := int64(x); float64(whole) == x && whole != 0 && math.Abs(x) < 1e14 {
		return strconv.FormatInt(whole, 10)
	}
	switch {
	case math.IsNaN(x):
		return "nan"
	case math.IsInf(x, 1):
		return "inf"
	case math.IsInf(x, -1):
		return "-inf"
	}
	return strconv.FormatFloat(x, 'g', 14, 64)
}

// Spaces are the bytes that may surround a number.
const Spaces = " \t\n\v\f\r"

// Parse reads a decimal or hexadecimal number, "inf" or "nan", with an optional
// sign and surrounding spaces. A value too large for a float64 is infinite.
func Parse(text string) (float64, bool) {
	text = strings.Trim(text, Spaces)
	digits := strings.TrimLeft(text, "+-")
	if len(text)-len(digits) > 1 || strings.Contains(digits, "_") {
		return 0, false
	}
	if len(digits) > 2 && strings.EqualFold(digits[:2], "0x") && !strings.ContainsAny(digits, "pP") {
		digits += "p0"
	}
	x, err := strconv.ParseFloat(digits, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, false
	}
	if text[0] == '-' {
		x = -x
	}
	return x, true
}
