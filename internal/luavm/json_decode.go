package luavm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

// jsonDecoder builds values from encoding/json's tokens. What it has built is on the
// stack, where a census finds it.
type jsonDecoder struct {
	invocation
	text        string
	tokens      *json.Decoder
	given       int // how much of the text the tokenizer has had
	buffer      int // the most that it has asked for at once
	bigAsString bool
}

func jsonDecode(c invocation) int {
	d := &jsonDecoder{invocation: c, text: c.jsonText(), bigAsString: isTrue(c.onlyOption(2, "big_as_string"))}
	d.tokens = json.NewDecoder(d)
	d.tokens.UseNumber()
	d.pushValue(0)
	if strings.Trim(d.text[d.offset():], " \t\r\n") != "" {
		d.failSyntax()
	}
	return 1
}

// jsonText returns the first argument with no byte-order mark, and UTF-16 as UTF-8.
func (c invocation) jsonText() string {
	text := c.string(1)
	if !strings.ContainsRune(text[:min(len(text), 4)], 0) && !strings.HasPrefix(text, "\xff\xfe") && !strings.HasPrefix(text, "\xfe\xff") {
		return strings.TrimLeft(text, "\ufeff")
	}
	c.m.hold(4 * len(text))
	decoded, err := fileio.DecodeText([]byte(text))
	if err != nil {
		c.fail("json.decode: %v", err)
	}
	return string(decoded)
}

// Read feeds the tokenizer, whose buffer grows to the longest token.
func (d *jsonDecoder) Read(p []byte) (int, error) {
	if d.Poll(); len(p) > d.buffer {
		d.m.hold(3 * (len(p) - d.buffer))
		d.buffer = len(p)
	}
	if d.given == len(d.text) {
		return 0, io.EOF
	}
	n := copy(p, d.text[d.given:])
	d.given += n
	return n, nil
}

func (d *jsonDecoder) offset() int { return int(d.tokens.InputOffset()) }

// next returns a token, and where it starts.
func (d *jsonDecoder) next() (token json.Token, start int) {
	d.m.tick(d.thread)
	start = d.offset()
	token, err := d.tokens.Token()
	if err != nil {
		d.failSyntax()
	}
	return token, d.offset() - len(strings.TrimLeft(d.text[start:d.offset()], " \t\r\n,:"))
}

func (d *jsonDecoder) pushValue(depth int) {
	switch token, start := d.next(); token := token.(type) {
	case nil:
		d.push(d.m.json.null)
	case bool:
		d.push(lua.LBool(token))
	case json.Number:
		d.push(d.numberValue(string(token), start))
	case string:
		d.checkString(token, start)
		d.push(d.stringValue(token))
	case json.Delim:
		if depth == maxJSONDepth {
			d.failAt(start, "arrays and objects nest more than %d deep", maxJSONDepth)
		}
		d.pushTable(token == '{', depth+1)
	}
}

func (d *jsonDecoder) pushTable(isObject bool, depth int) {
	tb := d.m.newTable(0, 0)
	if d.push(tb.public()); isObject {
		tb.Metatable = d.m.json.object
	}
	for n, top := 1, d.reg.top; d.tokens.More(); n++ {
		if isObject {
			d.pushValue(depth)
		} else {
			d.push(d.m.box(lua.LNumber(n)))
		}
		d.pushValue(depth)
		d.m.set(tb, d.reg.array[top], d.reg.array[top+1])
		d.setTop(top)
	}
	d.next()
}

func (d *jsonDecoder) stringValue(text string) lua.LValue {
	d.m.allocate(stringBytes + len(text))
	return lua.LString(text)
}

// numberValue rounds a fraction or a number with an exponent, but never an integer.
func (d *jsonDecoder) numberValue(digits string, start int) lua.LValue {
	const alwaysExact = 15
	x, err := strconv.ParseFloat(digits, 64)
	switch {
	case err == nil && (len(digits) <= alwaysExact || strings.ContainsAny(digits, ".eE") || strconv.FormatFloat(x, 'f', 0, 64) == digits):
		return d.m.box(lua.LNumber(x))
	case !d.bigAsString:
		d.failAt(start, "a Lua number cannot hold %s; with the option {big_as_string = true} it is read as a string", base.Quote(digits))
	}
	return d.stringValue(digits)
}

// jsonEscape matches each escape of a string, and captures half a surrogate pair that stands alone.
var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)|\\.`)

// checkString refuses what the tokenizer has replaced with U+FFFD.
func (d *jsonDecoder) checkString(decoded string, start int) {
	if !strings.Contains(decoded, "\ufffd") {
		return
	}
	written := d.text[start:d.offset()]
	if at := firstInvalid(written); at >= 0 {
		d.failAt(start+at, "the byte 0x%02X is not UTF-8", written[at])
	}
	for at := 0; ; d.m.tick(d.thread) {
		match := jsonEscape.FindStringSubmatchIndex(written[at:])
		if match == nil {
			return
		} else if match[2] >= 0 {
			d.failAt(start+at+match[0], "%s is half of a surrogate pair", written[at:][match[0]:match[1]])
		}
		at += match[1]
	}
}

// firstInvalid returns the offset of the first byte that is not UTF-8, or -1.
func firstInvalid(text string) int {
	if !utf8.ValidString(text) {
		for at, r := range text {
			if r == utf8.RuneError && !strings.HasPrefix(text[at:], "\ufffd") {
				return at
			}
		}
	}
	return -1
}

// failSyntax has Unmarshal find the fault again: the tokenizer does not say where it is.
func (d *jsonDecoder) failSyntax() {
	const shown = 16
	// A zero fails wherever it stands, so a text that only ends early fails there.
	d.m.hold(len(d.text))
	err := json.Unmarshal(append(append(make([]byte, 0, len(d.text)+1), d.text...), 0), new(any))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		d.failAt(d.offset(), "%v", err)
	}
	at := int(syntax.Offset) - 1
	switch rest := d.text[at:]; {
	case rest == "":
		d.failAt(at, "the text ends before its value does")
	case strings.HasPrefix(rest, "NaN"), strings.HasPrefix(rest, "Infinity"):
		d.failAt(at, "JSON has no NaN or Infinity")
	case rest[0] >= utf8.RuneSelf: // which the message would take for Latin-1
		d.failAt(at, "unexpected %s", base.Quote(fmt.Sprintf("%.*s", shown, rest)))
	}
	d.failAt(at, "%v", err)
}

func (d *jsonDecoder) failAt(offset int, format string, args ...any) {
	before := d.text[:offset]
	line := 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexAny(before, "\r\n")+1:])
	d.fail("json.decode: line %d, column %d: %s", line, column, fmt.Sprintf(format, args...))
}
