package front

import (
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm"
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
// led there.
func (f *failure) report() error {
	const mostCalls = 8
	var b strings.Builder
	line, column := locate(f.frame.fn.root, f.syntax)
	fmt.Fprintf(&b, "%s:%d: %s\n%s", f.source().Name, line, f.message, excerpt(f.source().Line(line), column))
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
	tokens, spread := oneTokenALine(root.Source.Text)
	chunk, _ := parse.Parse(strings.NewReader(spread), "")
	want := flatten(root.Expr)
	all := flatten(chunk)
	for i, n := range all {
		if _, ok := n.(*ast.FunctionExpr); !ok || !sameTree(want, all[i:], tokens) {
			continue
		}
		for j := range want {
			if want[j] == target {
				pos := tokens[max(firstToken(all[i+j]), 0)].Pos
				return pos.Line, pos.Column - 1
			}
		}
	}
	text := root.Source.Line(target.Line())
	return target.Line(), len(text) - len(strings.TrimLeft(text, " \t"))
}

// firstToken allows for unary operators, which have their operand's position.
func firstToken(n ast.PositionHolder) int {
	switch n.(type) {
	case *ast.UnaryMinusOpExpr, *ast.UnaryNotOpExpr, *ast.UnaryLenOpExpr:
		return n.Line() - 2
	default:
		return n.Line() - 1
	}
}

// oneTokenALine rewrites text so that line n holds tokens[n-1].
func oneTokenALine(text string) (tokens []ast.Token, spread string) {
	text = strings.TrimPrefix(text, "\ufeff")
	if strings.HasPrefix(text, "#") {
		text = "--" + text
	}
	var b strings.Builder
	scanner := parse.NewScanner(strings.NewReader(text), "")
	for {
		t, err := scanner.Scan(&parse.Lexer{})
		if err != nil || t.Type == parse.EOF {
			return tokens, b.String()
		}
		tokens = append(tokens, t)
		switch t.Type {
		case parse.TString:
			b.WriteString(`""`)
		case '.':
			b.WriteString(".")
		default:
			b.WriteString(t.Str)
		}
		// A comment hides the line break from the parser's test for an ambiguous call.
		b.WriteString(" --[[\n]]")
	}
}

// sameTree reports whether twin starts with the nodes of want, on the same lines.
func sameTree(want, twin []ast.PositionHolder, tokens []ast.Token) bool {
	if len(twin) < len(want) {
		return false
	}
	for i, n := range want {
		if reflect.TypeOf(n) != reflect.TypeOf(twin[i]) || spelling(n) != spelling(twin[i]) {
			return false
		}
		if at := twin[i].Line(); at > 0 && tokens[at-1].Pos.Line != n.Line() {
			return false
		}
	}
	return true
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
	tokens, _ := oneTokenALine(f.Source.Text)
	declaring := false
	for _, t := range tokens {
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
