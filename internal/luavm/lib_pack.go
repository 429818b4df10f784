package luavm

import (
	"errors"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm/number"
)

// string.pack, unpack and packsize are those of Lua 5.3 on a 64-bit little-endian
// machine, whatever the host is.

const (
	widestInteger = 16
	maxPacked     = math.MaxInt32
)

type packKind int

const (
	packPadding packKind = iota
	packSigned
	packUnsigned
	packFloat
	packFixed      // a string of the field's size
	packCounted    // a length of the field's size, and then a string
	packTerminated // a string and a zero
)

// packField is one option of a format.
type packField struct {
	kind      packKind
	size      int
	align     int // a power of two
	bigEndian bool
}

// gap returns how many bytes of padding go before the field.
func (f packField) gap(offset int) int { return -offset & (f.align - 1) }

// packLetters has the options that take room. Those in "iIsc" may be followed by another size.
var packLetters = map[byte]packField{
	'b': {kind: packSigned, size: 1}, 'B': {kind: packUnsigned, size: 1},
	'h': {kind: packSigned, size: 2}, 'H': {kind: packUnsigned, size: 2},
	'i': {kind: packSigned, size: 4}, 'I': {kind: packUnsigned, size: 4},
	'l': {kind: packSigned, size: 8}, 'L': {kind: packUnsigned, size: 8},
	'j': {kind: packSigned, size: 8}, 'J': {kind: packUnsigned, size: 8}, 'T': {kind: packUnsigned, size: 8},
	'f': {kind: packFloat, size: 4}, 'd': {kind: packFloat, size: 8}, 'n': {kind: packFloat, size: 8},
	's': {kind: packCounted, size: 8}, 'c': {kind: packFixed}, 'z': {kind: packTerminated},
	'x': {kind: packPadding, size: 1},
}

// packFormat is the part of a format that is still to be read.
type packFormat struct {
	invocation
	rest string
}

// packFields yields the fields of the format in the first argument.
func (c invocation) packFields() iter.Seq[packField] {
	format := packFormat{c, c.string(1)}
	return func(yield func(packField) bool) {
		bigEndian, mostAlign := false, 1
		for format.rest != "" {
			c.m.tick(c.thread)
			switch letter := format.letter(); letter {
			case ' ':
			case '<', '=', '>':
				bigEndian = letter == '>'
			case '!':
				mostAlign = format.integerSize(8)
			default:
				f := format.field(letter)
				f.align, f.bigEndian = min(f.align, mostAlign), bigEndian
				if f.align&(f.align-1) != 0 {
					c.badArgument(1, "format asks for alignment not power of 2")
				}
				if !yield(f) {
					return
				}
			}
		}
	}
}

func (p *packFormat) letter() byte {
	letter := p.rest[0]
	p.rest = p.rest[1:]
	return letter
}

// field reads what follows a letter, and gives the field its natural alignment.
func (p *packFormat) field(letter byte) packField {
	if letter == 'X' {
		if p.rest == "" || strings.Contains("Xcz <=>!", p.rest[:1]) {
			p.badArgument(1, "invalid next option for option 'X'")
		}
		return packField{align: p.field(p.letter()).align}
	}
	f, known := packLetters[letter]
	switch {
	case !known:
		p.fail("invalid format option '%s'", []byte{letter})
	case letter == 'i' || letter == 'I' || letter == 's':
		f.size = p.integerSize(f.size)
	case letter == 'c':
		if f.size = p.size(-1); f.size < 0 {
			p.Fail("missing size for format option 'c'")
		}
	}
	if f.align = f.size; f.kind == packFixed || f.kind == packTerminated {
		f.align = 1
	}
	return f
}

func (p *packFormat) size(fallback int) int {
	digits := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "0123456789"))]
	if p.rest = p.rest[len(digits):]; digits == "" {
		return fallback
	}
	size, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		p.badArgument(1, "format result too large")
	}
	return int(size)
}

func (p *packFormat) integerSize(fallback int) int {
	size := p.size(fallback)
	if size < 1 || size > widestInteger {
		p.fail("integral size (%d) out of limits [1,%d]", size, widestInteger)
	}
	return size
}

func stringPackSize(c invocation) int {
	total := 0
	for f := range c.packFields() {
		if f.kind == packCounted || f.kind == packTerminated {
			c.badArgument(1, "variable-length format")
		}
		if f.size > maxPacked-total-f.gap(total) {
			c.badArgument(1, "format result too large")
		}
		total += f.gap(total) + f.size
	}
	return c.numberResult(float64(total))
}

func stringPack(c invocation) int {
	var out strings.Builder
	n := 1
	for f := range c.packFields() {
		if c.appendZeros(&out, f.gap(out.Len())); f.kind == packPadding {
			c.appendZeros(&out, f.size)
			continue
		}
		switch n++; f.kind {
		case packSigned, packUnsigned:
			c.append(&out, f.bytesOf(c.integerBits(n, f)))
		case packFloat:
			bits := math.Float64bits(c.number(n))
			if f.size == 4 {
				bits = uint64(math.Float32bits(float32(c.number(n))))
			}
			c.append(&out, f.bytesOf(bits))
		default:
			c.packString(&out, n, f)
		}
	}
	return c.results(lua.LString(out.String()))
}

var someZeros = strings.Repeat("\x00", 4<<10)

func (c invocation) appendZeros(to *strings.Builder, count int) {
	c.m.checkLength(c.thread, float64(to.Len())+float64(count))
	for ; count > 0; count -= len(someZeros) {
		c.append(to, someZeros[:min(count, len(someZeros))])
	}
}

func (c invocation) packString(out *strings.Builder, n int, f packField) {
	text, zeros := c.string(n), 0
	switch f.kind {
	case packFixed:
		if zeros = f.size - len(text); zeros < 0 {
			c.badArgument(n, "string longer than given size")
		}
	case packCounted:
		if uint64(len(text))>>(8*f.size) != 0 {
			c.badArgument(n, "string length does not fit in given size")
		}
		c.append(out, f.bytesOf(uint64(len(text))))
	default:
		if zeros = 1; strings.IndexByte(text, 0) >= 0 {
			c.badArgument(n, "string contains zeros")
		}
	}
	c.append(out, text)
	c.appendZeros(out, zeros)
}

// integerBits returns argument n in two's complement, if it fits the field.
func (c invocation) integerBits(n int, f packField) uint64 {
	bits, negative, whole := wholeBits(c.arg(n), c.number(n))
	spare := max(64-8*f.size, 0)
	switch {
	case !whole:
		c.badArgument(n, "number has no integer representation")
	case f.kind == packUnsigned && bits<<spare>>spare != bits:
		c.badArgument(n, "unsigned overflow")
	case f.kind == packSigned && (int64(bits)<<spare>>spare != int64(bits) || negative != (int64(bits) < 0)):
		c.badArgument(n, "integer overflow")
	}
	return bits
}

// wholeBits converts a value, which as a number is x, if it is whole and from -2^63
// to below 2^64. The digits of a string are taken exactly, where x has rounded them.
func wholeBits(value lua.LValue, x float64) (bits uint64, negative, whole bool) {
	if text, ok := value.(lua.LString); ok {
		digits, radix := strings.TrimLeft(strings.ToLower(strings.Trim(string(text), number.Spaces)), "+-"), 10
		if hex, ok := strings.CutPrefix(digits, "0x"); ok {
			digits, radix = hex, 16
		}
		switch bits, err := strconv.ParseUint(digits, radix, 64); {
		case errors.Is(err, strconv.ErrSyntax):
		case x < 0:
			return -bits, true, err == nil && bits <= 1<<63
		default:
			return bits, false, err == nil
		}
	}
	if x < 0 {
		return uint64(int64(x)), true, x == math.Trunc(x) && x >= -0x1p63
	}
	return uint64(x), false, x == math.Trunc(x) && x < 0x1p64
}

// bytesOf cuts or extends 64 bits to the field's size.
func (f packField) bytesOf(bits uint64) string {
	var all [widestInteger]byte
	bytes := all[:f.size]
	for i := range bytes {
		if bytes[i] = byte(bits >> (8 * i)); f.kind == packSigned {
			bytes[i] = byte(int64(bits) >> (8 * i))
		}
	}
	if f.bigEndian {
		slices.Reverse(bytes)
	}
	return string(bytes)
}

// bitsOf undoes bytesOf.
func (c invocation) bitsOf(f packField, bytes string) (bits uint64) {
	for i := range min(f.size, 8) {
		at := i
		if f.bigEndian {
			at = f.size - 1 - i
		}
		bits |= uint64(bytes[at]) << (8 * i)
	}
	if spare := 64 - 8*f.size; spare > 0 && f.kind == packSigned {
		bits = uint64(int64(bits) << spare >> spare)
	}
	if f.size > 8 && f.bytesOf(bits) != bytes {
		c.fail("%d-byte integer does not fit into Lua Integer", f.size)
	}
	return bits
}

func stringUnpack(c invocation) int {
	fields, data, before := c.packFields(), c.string(2), c.count()
	if c.has(3) && c.number(3) != math.Trunc(c.number(3)) {
		c.badArgument(3, "number has no integer representation")
	}
	at := absolute(c.integerOr(3, 1), len(data)) - 1
	if at < 0 || at > len(data) {
		c.badArgument(3, "initial position out of string")
	}
	take := func(size uint64) string {
		if size > uint64(len(data)-at) {
			c.badArgument(2, "data string too short")
		}
		at += int(size)
		return data[at-int(size) : at]
	}
	for f := range fields {
		if c.count()-before >= maxResults {
			c.fail("too many results to unpack (the limit is %d)", maxResults)
		}
		take(uint64(f.gap(at)))
		switch bytes := take(uint64(f.size)); f.kind {
		case packPadding:
		case packFixed:
			c.push(c.m.partOf(data, bytes))
		case packCounted:
			c.push(c.m.partOf(data, take(c.bitsOf(f, bytes))))
		case packTerminated:
			text, _, found := strings.Cut(data[at:], "\x00")
			if at += len(text) + 1; !found {
				c.badArgument(2, "unfinished string for format 'z'")
			}
			c.push(c.m.partOf(data, text))
		default:
			c.push(c.m.box(lua.LNumber(c.numberOf(f, c.bitsOf(f, bytes)))))
		}
	}
	c.numberResult(float64(at + 1))
	return c.count() - before
}

// numberOf refuses an integer that a Lua number would round.
func (c invocation) numberOf(f packField, bits uint64) float64 {
	dtype := base.U64
	switch {
	case f.kind == packFloat && f.size == 4:
		return float64(math.Float32frombits(uint32(bits)))
	case f.kind == packFloat:
		return math.Float64frombits(bits)
	case f.kind == packSigned:
		dtype = base.I64
	}
	var element [8]byte
	base.PutBits(dtype, element[:], bits)
	x, err := base.Float(dtype, element[:])
	if err != nil {
		c.fail("the integer %s cannot be held exactly by a Lua number; unpack it in two halves, or as a string with 'c%d'",
			base.FormatElement(dtype, element[:]), f.size)
	}
	return x
}
