package kernel

import (
	"fmt"
	"strconv"
	"strings"
)

var (
	opNames = map[Op]string{
		Const: "const", Read: "read", Scalar: "scalar", Length: "length", Extent: "extent", Skew: "skew",
		LocalID: "local_id", GroupID: "group_id",
		GlobalID: "global_id", GroupCount: "group_count", GroupSize: "group_size",
		Add: "add", Sub: "sub", Mul: "mul", Neg: "neg", Abs: "abs", Min: "min", Max: "max", Div: "div",
		FloorDiv: "floor_div", FloorMod: "floor_mod", TruncDiv: "trunc_div", TruncMod: "trunc_mod",
		And: "and", Or: "or", Xor: "xor", Not: "not", Shl: "shl", Shr: "shr", Sar: "sar",
		Eq: "eq", Ne: "ne", Lt: "lt", Le: "le",
		Select: "select", Convert: "convert", Bitcast: "bitcast", Decode: "decode", Encode: "encode",
		RoundF16: "round_f16", RoundBF16: "round_bf16", RoundE4M3: "round_e4m3", RoundE5M2: "round_e5m2",
		Floor: "floor", Ceil: "ceil", Trunc: "trunc", Sqrt: "sqrt", Rsqrt: "rsqrt", Fma: "fma", Exp: "exp", Log: "log",
		Log10: "log10", Pow: "pow", Sin: "sin", Cos: "cos", Tan: "tan", Asin: "asin", Acos: "acos", Atan: "atan",
		Atan2: "atan2", Sinh: "sinh", Cosh: "cosh", Tanh: "tanh", Erf: "erf", Exp2: "exp2", Expm1: "expm1", Log2: "log2", Log1p: "log1p",
	}
	combineNames = [...]string{"add", "min", "max", "exchange", "cas", "and", "or", "xor", "scan"}
	spaceNames   = [...]string{"global", "shared", "private"}
)

// String returns op's name in a listing.
func (op Op) String() string {
	if name, ok := opNames[op]; ok {
		return name
	}
	return "op" + strconv.Itoa(int(op))
}

// String lists the whole kernel. Kernels with the same listing behave alike,
// down to the text of their faults.
func (k *Kernel) String() string {
	var p printer
	p.line(0, "kernel %q block %v", k.Name, k.Block)
	if k.Subgroup != 0 {
		p.line(1, "subgroup %d", k.Subgroup)
	}
	if k.FastMath {
		p.line(1, "fast_math")
	}
	if k.Solitary {
		p.line(1, "solitary")
	}
	if k.Patient {
		p.line(1, "patient")
	}
	if k.Checked {
		p.line(1, "checked")
	}
	for i, param := range k.Params {
		if param.Memory == nil {
			p.line(1, "param %d %q %s", i, param.Name, param.Type)
		} else {
			p.line(1, "param %d %q %s%s %s", i, param.Name, param.Type, strings.Repeat("[]", max(param.Memory.Axes, 1)), memoryName(param.Memory))
		}
	}
	for _, m := range k.Memories {
		p.memory(m)
	}
	for i, s := range k.Sites {
		p.line(1, "site %d %q:%d %q from %d", i, s.File, s.Line, s.Memory, s.First)
		if s.Text != "" {
			p.line(2, "%q", s.Text)
		}
	}
	p.line(0, "begin")
	p.body(1, k.Body)
	p.line(0, "end")
	return p.String()
}

// String writes e as in a kernel's listing.
func (e *Expr) String() string {
	var p printer
	p.expr(e)
	return p.String()
}

type printer struct{ strings.Builder }

func (p *printer) line(depth int, format string, args ...any) {
	for range depth {
		p.WriteString("  ")
	}
	fmt.Fprintf(p, format, args...)
	p.WriteByte('\n')
}

func (p *printer) memory(m *Memory) {
	size := strconv.Itoa(m.Len)
	if m.Space == Global {
		size = "param " + strconv.Itoa(m.Param)
	}
	note := ""
	if m.ReadOnly {
		note = " readonly"
	}
	if m.Scratch {
		note += " scratch"
	}
	p.line(1, "%s %s %s[%s]%s", spaceNames[m.Space], memoryName(m), m.Elem, size, note)
}

func (p *printer) body(depth int, body []Stmt) {
	for _, s := range body {
		switch s := s.(type) {
		case *If:
			p.line(depth, "if %s then", s.Cond)
			p.body(depth+1, s.Then)
			if len(s.Else) > 0 {
				p.line(depth, "else")
				p.body(depth+1, s.Else)
			}
			p.line(depth, "end")
		case *TileOp:
			p.tileOp(depth, s)
		case *Loop:
			p.line(depth, "loop")
			p.body(depth+1, s.Body)
			p.line(depth, "end")
		case *For:
			p.line(depth, "for %s%s, %s, %s do", targets(s), s.From, s.To, s.Step)
			p.body(depth+1, s.Body)
			p.line(depth, "end")
		default:
			p.line(depth, "%s%s", targets(s), action(s))
		}
	}
}

func targets(s Stmt) string {
	var names []string
	Results(s, func(v *Var) { names = append(names, varName(v)+": "+v.Type.String()) })
	if len(names) == 0 {
		return ""
	}
	return strings.Join(names, ", ") + " = "
}

func action(s Stmt) string {
	switch s := s.(type) {
	case *Assign:
		return s.Value.String()
	case *Load:
		if s.Packed {
			return "load_words " + element(s.Access)
		}
		return "load " + element(s.Access)
	case *Store:
		return "store " + element(s.Access, s.Values...)
	case *Atomic:
		if s.Compare != nil {
			return "atomic_" + combineNames[s.Op] + " " + element(s.Access, s.Compare, s.Value)
		}
		return "atomic_" + combineNames[s.Op] + " " + element(s.Access, s.Value)
	case *Group:
		return fmt.Sprintf("group_%s %s @%d", combineNames[s.Op], s.Value, s.Site)
	case *Intrinsic:
		return intrinsicText(s)
	case *Barrier:
		return fmt.Sprintf("barrier @%d", s.Site)
	case *Renew:
		return "renew " + s.Memory.Name
	case *Break:
		return "break"
	default:
		return "return"
	}
}

func intrinsicText(s *Intrinsic) string {
	var operands []string
	for _, r := range s.Refs {
		operands = append(operands, "&"+memoryName(r.Memory)+"["+r.Index.String()+"]")
	}
	for _, e := range s.Args {
		operands = append(operands, e.String())
	}
	name := s.Op.Name
	for _, n := range s.Imm {
		name += "." + strconv.Itoa(n)
	}
	return fmt.Sprintf("%s(%s) @%d", name, strings.Join(operands, ", "), s.Site)
}

func element(a Access, values ...*Expr) string {
	text := memoryName(a.Memory) + "[" + a.Index.String() + "]"
	for _, v := range values {
		text += ", " + v.String()
	}
	for _, b := range a.Bounds {
		text += fmt.Sprintf(" axis %d: %s @%d", b.Axis, b.Index, b.Site)
	}
	if a.Checked {
		text += " checked"
	}
	return text + " @" + strconv.Itoa(a.Site)
}

func varName(v *Var) string       { return v.Name + "%" + strconv.Itoa(v.ID) }
func memoryName(m *Memory) string { return m.Name + "$" + strconv.Itoa(m.ID) }

func (p *printer) expr(e *Expr) {
	switch {
	case e.Op == Const:
		p.WriteString(constText(e))
	case e.Op == Read:
		p.WriteString(varName(e.Var))
	case e.Op == Extent:
		param, axis := e.Axis()
		fmt.Fprintf(p, "extent(%d, %d)", param, axis)
	case len(e.Args) == 0:
		p.WriteString(e.Op.String() + "(" + strconv.Itoa(e.N) + ")")
	default:
		p.WriteString(e.Op.String())
		if e.Op == Convert || e.Op == Bitcast {
			p.WriteString("_" + e.Type.String())
		}
		separator := "("
		for _, a := range e.Args {
			p.WriteString(separator)
			p.expr(a)
			separator = ", "
		}
		p.WriteByte(')')
	}
}

func constText(e *Expr) string {
	switch e.Type {
	case Bool:
		return strconv.FormatBool(e.Bits != 0)
	case I32:
		return strconv.FormatInt(e.Int(), 10)
	case I64:
		return strconv.FormatInt(e.Int(), 10) + ":i64"
	case U32, U64:
		return strconv.FormatUint(e.Bits, 10) + ":" + e.Type.String()
	}
	if v := e.Float(); v == v {
		return strconv.FormatFloat(v, 'g', -1, e.Type.Width()) + ":" + e.Type.String()
	}
	return fmt.Sprintf("nan(%#x):%s", e.Bits, e.Type)
}
