package report

import (
	"fmt"
	"html"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gorun-gpu/gorun/internal/base"
)

// markup is HTML that this package made.
type markup string

// print is the one way onto the page. It escapes every argument that is a string,
// which may then stand in an element or a quoted attribute. html/template would do
// the same, but it keeps the linker from dropping any program's unused methods.
func (p *page) print(format markup, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = html.EscapeString(visible(text))
		}
	}
	fmt.Fprintf(p.out, string(format), args...)
}

// visible spells out, as Go does, what a browser would hide, drop or obey: control
// characters, marks that turn text round, and bytes that are not UTF-8.
func visible(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, n := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && n == 1 || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:n]), `"`))
		} else {
			b.WriteString(text[:n])
		}
		text = text[n:]
	}
	return b.String()
}

// size is a size for people, with the exact one as its tooltip.
func size(bytes int64) markup {
	return markup(fmt.Sprintf(`<span title="%d bytes">%s</span>`, bytes, base.FormatSize(bytes)))
}

func percent[T int | int64](part, whole T) float64 {
	return 100 * float64(part) / float64(max(whole, 1))
}

// share writes a percentage, and never rounds one to none or to all.
func share(part, whole int64) string {
	switch v := percent(part, whole); {
	case v > 0 && v < 0.1:
		return "under 0.1%"
	case v > 99.9 && v < 100:
		return "over 99.9%"
	default:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", v), ".0") + "%"
	}
}

// life names the nodes on which a tensor is live.
func life(t Tensor) string {
	if t.Stop-t.Start == 1 {
		return strconv.Itoa(t.Start)
	}
	return fmt.Sprintf("%d to %d", t.Start, t.Stop-1)
}
