package device

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/signature"
)

// Nothing here lets an argument's interface value escape, so that a caller's
// numbers stay on its stack. TestLaunchDoesNotAllocate holds this.

func (p *Program) bindArgs(w *Work, args []any) error {
	w.Args = slices.Grow(w.Args[:0], p.argBytes)[:p.argBytes]
	clear(w.Args)
	w.tables = w.tables[:0]
	if p.pushEnd > 0 && len(args) > 0 {
		if done, err := p.bindPushBytes(w, args); done {
			return err
		}
	}
	if len(args) != len(p.Params) {
		return base.Invalidf("got %d arguments, want %d: (%s)", len(args), len(p.Params), p.describeParams())
	}
	for i, arg := range args {
		if err := p.bindArg(w, i, arg); err != nil {
			return p.argError(err, i, i)
		}
	}
	return nil
}

// bindPushBytes handles a launch whose last argument is the whole push-constant
// block, and reports whether this is one.
func (p *Program) bindPushBytes(w *Work, args []any) (bool, error) {
	buffers, size := args[:len(args)-1], 0
	switch args[len(buffers)].(type) {
	case string, []byte:
	default:
		return false, nil
	}
	var takers []int
	for i := range p.Params {
		if p.Params[i].Kind == signature.Buffer {
			takers = append(takers, i)
		}
	}
	if len(takers) != len(buffers) {
		return false, nil
	}
	switch block := args[len(buffers)].(type) {
	case string:
		if _, err := strconv.ParseFloat(block, 64); err == nil { // such as a script's argument
			return true, base.Invalidf("got the text %s for the push constants' bytes; for the number, use tonumber", base.Quote(block))
		}
		size = len(block)
		copy(w.Args, block)
	case []byte:
		size = len(block)
		copy(w.Args, block)
	}
	if most := p.dev.card.Limits.ArgBytes; size < p.pushEnd || size > most {
		return true, base.Invalidf("got %d bytes of push constants, want %d to %d", size, p.pushEnd, most)
	}
	for at, i := range takers {
		if err := p.bindArg(w, i, buffers[at]); err != nil {
			return true, p.argError(err, at, i)
		}
	}
	return true, nil
}

func (p *Program) argError(err error, position, param int) error {
	if name := p.Params[param].Name; name != "" {
		return base.Prefix(err, "argument %d (%s)", position+1, name)
	}
	return base.Prefix(err, "argument %d", position+1)
}

func (p *Program) bindArg(w *Work, i int, arg any) error {
	param := &p.Params[i]
	takesBuffer := param.TakesAddress()
	b, isBuffer := arg.(*Buffer)
	_, isNull := arg.(signature.Null)
	switch {
	case isNull && param.Kind == signature.Buffer && p.layout == nil && !p.dev.card.Descriptors:
		w.add(Region{}, false)
		return nil
	case isBuffer && takesBuffer:
		return p.bindBuffer(w, i, b)
	case isBuffer && p.layout == nil && p.dev.card.Descriptors && param.HoldsAddress():
		return p.bindAddress(w, param, b)
	case param.Table != nil && IsTable(arg):
		return p.bindTable(w, param, Detach(arg))
	case isBuffer || param.Kind == signature.Buffer:
		return base.Invalidf("got %s, want %s", DescribeArg(arg), describeParam(param))
	case takesBuffer:
		w.Buffers = append(w.Buffers, driver.Range{})
	}
	if param.Kind != signature.Scalar || isNull && p.layout == nil {
		return param.EncodeWith(w.Args, Detach(arg), p.dev.addresser(w))
	}
	dst := w.Args[param.Offset:]
	err := PutNumber(dst, param.Type, arg)
	if err != nil && param.AnySign && PutNumber(dst, param.Type+1, arg) == nil {
		return nil // each unsigned type follows its signed one
	}
	if err == nil && p.layout != nil && param.Type.Size() < 4 {
		v, _ := base.Float(param.Type, dst)
		if param.Type.IsFloat() {
			return base.PutFloat(base.F32, dst, v)
		}
		return base.PutFloat(base.I32, dst, v)
	}
	return err
}

func (p *Program) bindBuffer(w *Work, i int, b *Buffer) error {
	d, param := p.dev, &p.Params[i]
	if err := d.CheckBuffer(b, !param.ReadOnly); err != nil {
		return err
	}
	if base.IsBlock(b.dtype) {
		return unsupportedf(`got %s, but no kernel takes a block type; buf:view(0, buf.nbytes, "u8") gives its bytes`, DescribeArg(b))
	}
	r, limits := b.region, &d.card.Limits
	align, most := int64(limits.BindingAlign), limits.BindingRange
	if param.Uniform {
		align, most = int64(limits.UniformAlign), limits.UniformRange
		r.Size = min(r.Size, max(most, param.MinBytes)) // a uniform block has a fixed size
	}
	if p.layout != nil {
		if b.dtype != param.Type && (b.dtype != base.Bool || param.Type != base.U8) {
			return base.Invalidf("got %s, want %s", DescribeArg(b), describeParam(param))
		}
		if b.count > math.MaxInt32 {
			return unsupportedf("got %d elements, but a Lua kernel takes at most %d; pass views of it", b.count, math.MaxInt32)
		}
		place := &p.layout.Params[i]
		putWord(w.Args, place.Value, uint32(b.count))
		if place.Axes > 0 {
			if err := putShape(w.Args, place, b); err != nil {
				return err
			}
		}
		if skip := d.skip(r.Offset); skip > 0 && r.Size > 0 {
			putWord(w.Args, place.Skip, uint32(skip)/uint32(b.dtype.Size()))
			r.Offset, r.Size = r.Offset-skip, r.Size+skip
		}
	} else if err := checkNativeBuffer(param, b, align); err != nil {
		return err
	}
	if p.far {
		most = math.MaxInt32 * int64(b.dtype.Size()) // which an index can reach
	}
	if r.Size > most && d.card.Descriptors {
		w.tooFar = p.layout != nil && !p.far && d.card.HasPointers()
		return unsupportedf("got a buffer of %d bytes, but %s binds at most %d (%s); pass views of it", r.Size, d.card.Name, most, base.FormatSize(most))
	}
	if r.Size == 0 {
		r = Region{}
	}
	if w.add(r, !param.ReadOnly); r.Alloc != nil && p.Reads != nil {
		w.accesses[len(w.accesses)-1].updates = p.Reads[len(w.Buffers)-1]
	}
	return nil
}

// putShape gives a Lua kernel the lengths of a buffer's axes.
func putShape(args []byte, place *kernel.Place, b *Buffer) error {
	if len(b.shape) != place.Axes {
		return base.Invalidf("got %s, want one with %d axes; a view can have another shape", DescribeArg(b), place.Axes)
	}
	for axis, n := range b.shape {
		if n > math.MaxInt32 {
			return unsupportedf("got %s, but an axis in a Lua kernel has at most %d elements", DescribeArg(b), math.MaxInt32)
		}
		putWord(args, place.Extents+4*axis, uint32(n))
	}
	return nil
}

// skip returns how far before an offset a Lua kernel's binding starts: with descriptors,
// at an offset that the device accepts.
func (d *Core) skip(offset int64) int64 {
	if !d.card.Descriptors {
		return 0
	}
	return offset & int64(max(d.card.Limits.BindingAlign, 16)-1)
}

// Binding widens r to what a Lua kernel binds.
func (d *Core) Binding(r Region) Region {
	if r.Size == 0 {
		return r
	}
	skip := d.skip(r.Offset)
	return r.Slice(-skip, r.Size+skip)
}

func checkNativeBuffer(param *signature.Param, b *Buffer, align int64) error {
	if param.Kind == signature.Buffer && param.Type != base.NoType {
		// Native code declares booleans and 8-bit floats as bytes, too.
		raw := b.dtype == base.U8 || param.Type == base.U8 && base.Carrier(b.dtype) == base.U8
		if b.dtype != param.Type && !raw && (!param.AnySign || b.dtype != param.Type+1) {
			return base.Invalidf("got %s, want %s", DescribeArg(b), describeParam(param))
		}
		align = max(align, int64(param.Type.Size()))
	}
	if b.region.Size < param.MinBytes {
		return base.Invalidf("got a buffer of %d bytes, want at least the %d that its block declares", b.region.Size, param.MinBytes)
	}
	if b.region.Size > 0 && align > 1 && b.region.Offset&(align-1) != 0 {
		at := b.region.Offset % driver.Alignment
		return base.Invalidf("got a view that starts %d bytes past an aligned address, want a multiple of %d; Lua kernels take any offset", at, align)
	}
	return nil
}

func describeParam(param *signature.Param) string {
	switch {
	case param.Table != nil:
		plain := *param
		plain.Table = nil
		return describeParam(&plain) + ", or a table"
	case param.Pointer:
		return "a buffer or the null pointer"
	case param.Kind == signature.Buffer && param.Type == base.NoType:
		return "a buffer"
	case param.Kind == signature.Buffer:
		return "a buffer of " + param.Type.String()
	case param.Kind == signature.Scalar:
		return "a number (" + param.Type.String() + ")"
	case param.Kind == signature.Bool:
		return "a boolean"
	case param.Kind == signature.Composite:
		return "a table"
	default:
		return fmt.Sprintf("%d bytes", param.Size)
	}
}

func (p *Program) describeParams() string {
	parts := make([]string, len(p.Params))
	for i := range p.Params {
		if parts[i] = describeParam(&p.Params[i]); p.Params[i].Name != "" {
			parts[i] = p.Params[i].Name + ": " + parts[i]
		}
	}
	return strings.Join(parts, ", ")
}
