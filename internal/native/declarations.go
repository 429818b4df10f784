package native

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/signature"
)

type declarationKind int

const (
	isOther declarationKind = iota
	isNamespace
	isStruct
	isFunction
)

type declaration struct {
	kind   declarationKind
	tokens []signature.Token
	// body is what stands in its braces, and head counts the tokens before them.
	body []signature.Token
	head int
}

// nextDeclaration takes at least one token: up to a semicolon, or to the end of
// the body of a function or namespace.
func nextDeclaration(tokens []signature.Token) (d declaration) {
	assigns := false
	for i := 0; i < len(tokens); i++ {
		before := tokens[max(0, i-1)].Text
		switch t := tokens[i]; {
		case t.Text == ";" || t.Text == ":" && i == 1 && slices.Contains([]string{"public", "private", "protected"}, before):
			if d.tokens = tokens[:i+1]; d.kind != isStruct {
				d.kind = isOther // a function without a body, too
			}
			return d
		case t.Text == "namespace" && before != "using":
			d.kind = isNamespace
		case t.Text == "struct" || t.Text == "class" || t.Text == "union":
			if d.kind == isOther {
				d.kind = isStruct
			}
		case t.Text == "=":
			assigns = d.kind != isFunction && tokens[0].Text != "template" && !holds(tokens[:i], "operator")
		case t.Text == "(" && !assigns && d.body == nil && !isAttribute.MatchString(before):
			d.kind, i = isFunction, signature.Closer(tokens, i)
		case t.Text == "{":
			end := signature.Closer(tokens, i)
			if strings.HasPrefix(before, `"`) {
				d.kind = isNamespace // extern "C"
			}
			d.head, d.body, i = i, tokens[i+1:max(end, i+1)], end
			// In a constructor, braces before a comma or a brace initialize a member.
			initializes := end+1 < len(tokens) && strings.Contains(",{", tokens[end+1].Text)
			if d.kind == isNamespace || d.kind == isFunction && !initializes {
				d.tokens = tokens[:end+1]
				return d
			}
		case t.Nesting() > 0:
			i = signature.Closer(tokens, i)
		}
	}
	return declaration{tokens: tokens}
}

var isAttribute = regexp.MustCompile(`^(alignas|__align__|__attribute__|__declspec)$`)

// scopeOf returns the namespaces, as in "a::b::", around the definition of a
// function. The symbol of one with C linkage does not tell them.
func scopeOf(tokens []signature.Token, function string) (scope string, found bool) {
	for len(tokens) > 0 {
		d := nextDeclaration(tokens)
		tokens = tokens[len(d.tokens):]
		head := d.tokens[:d.head]
		if d.kind == isFunction && holds(head, function) && !holds(head, "__device__") {
			return "", true
		}
		if d.kind != isNamespace {
			continue
		}
		if inner, ok := scopeOf(d.body, function); ok {
			for i := len(head) - 1; i > 0 && holds(head[:i], "namespace"); i-- {
				if head[i].Text != ":" {
					inner = head[i].Text + "::" + inner
				}
			}
			return inner, true
		}
	}
	return "", false
}

func holds(tokens []signature.Token, text string) bool {
	return slices.ContainsFunc(tokens, func(t signature.Token) bool { return t.Text == text })
}
