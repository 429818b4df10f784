package luavm

import (
	"reflect"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// collect appends the outermost functions under node, in source order.
func collect(node any, exprs *[]*ast.FunctionExpr) {
	if expr, ok := node.(*ast.FunctionExpr); ok {
		*exprs = append(*exprs, expr)
		return
	}
	switch v := reflect.Indirect(reflect.ValueOf(node)); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			collect(v.Index(i).Interface(), exprs)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanInterface() {
				collect(v.Field(i).Interface(), exprs)
			}
		}
	}
}

func attach(proto *lua.FunctionProto, exprs []*ast.FunctionExpr, source *Source) {
	for i, child := range proto.FunctionPrototypes {
		child.Constants = append(child.Constants, &lua.LUserData{Value: &Function{exprs[i], source}})
		var inner []*ast.FunctionExpr
		collect(exprs[i].Stmts, &inner)
		attach(child, inner, source)
	}
}
