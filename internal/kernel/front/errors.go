package front

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm"
	syntax "github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

// place is a piece of syntax within one inlined call.
type place struct {
	frame  *frame
	syntax ast.PositionHolder
}

// failure is a compile error on its way out.
type failure struct {
	place
	message string
}

func (c *compiler) here() place { return place{c.frame, c.at} }

// on returns the place of other syntax in the function being lowered.
func (c *compiler) on(syntax ast.PositionHolder) place { return place{c.frame, syntax} }

func (c *compiler) failf(format string, args ...any) { c.here().failf(format, args...) }

func (p place) failf(format string, args ...any) {
	panic(&failure{p, fmt.Sprintf(format, args...)})
}

func (p place) source() *luavm.Source { return p.frame.fn.root.Source }

// report writes the message, the source line with a caret, and the calls that
// led there. The source may start with hidden, which the user did not write.
func (f *failure) report(hidden string) error {
	const mostCalls = 8
	var b strings.Builder
	line, column := locate(f.frame.fn.root, f.syntax)
	text := f.source().Line(line)
	if rest, ok := strings.CutPrefix(text, hidden); ok && line == 1 {
		text, column = rest, column-len(hidden)
	}
	fmt.Fprintf(&b, "%s:%d: %s\n%s", f.source().Name, line, f.message, excerpt(text, column))
	for n, fr := 0, f.frame; fr.caller.frame != nil; n, fr = n+1, fr.caller.frame {
		if n == mostCalls {
			b.WriteString("\n  ...")
			break
		}
		fmt.Fprintf(&b, "\n  in %s, called at %s:%d", fr.name, fr.caller.source().Name, fr.caller.syntax.Line())
	}
	return base.Errorf(base.Compile, "%s", b.String())
}

// excerpt shows text with a caret under the byte at column.
func excerpt(text string, column int) string {
	const most = 100 // characters on each side
	column = min(max(column, 0), len(text))
	before := []rune(strings.TrimLeft(text[:column], " \t"))
	after := []rune(strings.TrimRight(text[column:], " \t\r"))
	if len(before) > most {
		before = append([]rune("..."), before[len(before)-most:]...)
	}
	if len(after) > most {
		after = append(after[:most], []rune("...")...)
	}
	shown := strings.Map(func(r rune) rune {
		if r < ' ' {
			return ' '
		}
		return r
	}, string(before)+string(after))
	return "    " + shown + "\n    " + strings.Repeat(" ", utf8.RuneCountInString(string(before))) + "^"
}

// locate returns the line and byte column at which target starts. The syntax
// tree has only lines, so the source is parsed again with one token on each line,
// and target's twin in that tree names its token.
func locate(root *luavm.Function, target ast.PositionHolder) (line, column int) {
	starts, spread := oneTokenALine(tokenize(root.Source.Text))
	var all []ast.PositionHolder
	if proto, err := syntax.Compile("", "", spread); err == nil {
		all = flatten(syntax.InfoOf(proto).Expr.Stmts)
	}
	want := flatten(root.Expr)
	offset := slices.Index(want, target)
	for i, n := range all[:max(0, len(all)-len(want)+1)] {
		if _, ok := n.(*ast.FunctionExpr); ok && offset >= 0 && starts[n.Line()-1].Line == root.Expr.Line() &&
			slices.EqualFunc(want, all[i:i+len(want)], sameSyntax) {
			pos := starts[all[i+offset].Line()-1]
			return pos.Line, pos.Column - 1
		}
	}
	text := root.Source.Line(target.Line())
	return target.Line(), len(text) - len(strings.TrimLeft(text, " \t"))
}

func tokenize(text string) (tokens []ast.Token) {
	if strings.HasPrefix(text, "#") {
		text = "--" + text
	}
	scanner := parse.NewScanner(strings.NewReader(text), "")
	for {
		t, err := scanner.Scan(&parse.Lexer{})
		if err != nil || t.Type == parse.EOF {
			return tokens
		}
		tokens = append(tokens, t)
	}
}

// oneTokenALine writes tokens so that line n starts with the one at starts[n-1].
// A call's parenthesis must stay on the line before.
func oneTokenALine(tokens []ast.Token) (starts []ast.Position, text string) {
	var b strings.Builder
	callable := []int{parse.TIdent, parse.TString, ')', ']', '}'}
	for i, t := range tokens {
		if i == 0 {
			starts = append(starts, t.Pos)
		} else if t.Type != '(' || !slices.Contains(callable, tokens[i-1].Type) {
			starts = append(starts, t.Pos)
			b.WriteByte('\n')
		}
		switch t.Type {
		case parse.TString:
			b.WriteString(`""`)
		case '.':
			b.WriteByte('.')
		default:
			b.WriteString(t.Str)
		}
	}
	return starts, b.String()
}

func sameSyntax(a, b ast.PositionHolder) bool {
	return reflect.TypeOf(a) == reflect.TypeOf(b) && spelling(a) == spelling(b)
}

func spelling(n ast.PositionHolder) string {
	switch n := n.(type) {
	case *ast.IdentExpr:
		return n.Value
	case *ast.NumberExpr:
		return n.Value
	case *ast.ArithmeticOpExpr:
		return n.Operator
	default:
		return ""
	}
}

// flatten lists the nodes of a syntax tree, each before its children.
func flatten(tree any) (nodes []ast.PositionHolder) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Interface:
			walk(v.Elem())
		case reflect.Pointer:
			if n, ok := v.Interface().(ast.PositionHolder); ok && !v.IsNil() {
				nodes = append(nodes, n)
			}
			walk(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case reflect.Struct:
			for i := range v.NumField() {
				if !v.Type().Field(i).Anonymous {
					walk(v.Field(i))
				}
			}
		}
	}
	walk(reflect.ValueOf(tree))
	return nodes
}

// declaredNames lists the locals that the source declares before f.
func declaredNames(f *luavm.Function) (names []string) {
	declaring := false
	for _, t := range tokenize(f.Source.Text) {
		if t.Pos.Line > f.Expr.Line() {
			break
		}
		if declaring && t.Type == parse.TIdent {
			names = append(names, t.Str)
		}
		declaring = t.Type == parse.TLocal || declaring && (t.Type == parse.TIdent || t.Type == parse.TFunction || t.Type == ',')
	}
	return names
}
