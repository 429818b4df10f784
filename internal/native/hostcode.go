package native

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/internal/signature"
	"github.com/gorun-gpu/gorun/internal/toolchain"
)

// NVRTC compiles everything as device code, and so refuses most host code. Here
// a declaration is left out if the compiler found an error in it and nothing
// marks it as the device's. A kernel that needed it then fails in its turn.

var (
	errorLine = regexp.MustCompile(`(?m)^(.+)\((\d+)\): error(?: #[\w-]+)?: `)
	// hostSign matches what shows that a file is more than kernels. Without one, an
	// error is only an error.
	hostSign    = regexp.MustCompile(`<<\s*<|\bmain\s*\(|\b__host__\b|\bcuda[A-Z]\w*\s*\(`)
	macroLine   = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\n|.)*)`)
	wordPattern = regexp.MustCompile(`\w+`)
)

// dropHostCode blanks the host declarations that log complains of, and reports
// whether there were any.
func (b *cudaBuild) dropHostCode(log string) (dropped bool) {
	if !b.hasHostCode() {
		return false
	}
	lines := map[string][]int{}
	for _, m := range errorLine.FindAllStringSubmatch(log, -1) {
		line, _ := strconv.Atoi(m[2])
		lines[m[1]] = append(lines[m[1]], line)
	}
	marks := b.deviceMarks()
	for _, f := range b.files {
		h := hostFinder{marks: marks, faulty: lineSpans(f.text, lines[lineName(f)])}
		h.scope(signature.Tokens(signature.StripComments(f.text)), false)
		text := []byte(f.text)
		for _, t := range h.found {
			for at := t.At; at < t.At+len(t.Text); at++ {
				if text[at] != '\n' {
					text[at] = ' '
				}
			}
		}
		f.text, dropped = string(text), dropped || len(h.found) > 0
	}
	return dropped
}

func (b *cudaBuild) hasHostCode() bool {
	for name := range b.stamps {
		b.hosted = b.hosted || toolchain.IsHostHeader(name)
	}
	b.hosted = b.hosted || slices.ContainsFunc(b.files, func(f *file) bool {
		return hostSign.MatchString(bothSides.ReplaceAllString(signature.StripComments(f.text), ""))
	})
	return b.hosted
}

var bothSides = regexp.MustCompile(`__host__\s+__device__|__device__\s+__host__`)

// deviceMarks returns the words that make a declaration the device's: CUDA's
// own, and the macros that hold one.
func (b *cudaBuild) deviceMarks() map[string]bool {
	marks := map[string]bool{"__global__": true, "__device__": true, "__constant__": true, "__shared__": true, "__managed__": true, "static_assert": true}
	texts := slices.Clone(b.first)
	for _, f := range b.files {
		texts = append(texts, signature.StripComments(f.text))
	}
	users := map[string][]string{}
	for _, m := range macroLine.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		for _, word := range wordPattern.FindAllString(m[2], -1) {
			users[word] = append(users[word], m[1])
		}
	}
	var spread func(word string)
	spread = func(word string) {
		macros := users[word]
		delete(users, word)
		for _, macro := range macros {
			marks[macro] = true
			spread(macro)
		}
	}
	for word := range marks {
		spread(word)
	}
	return marks
}

// lineSpans returns where the numbered lines start and end in text.
func lineSpans(text string, numbers []int) (spans [][2]int) {
	at, number := 0, 1
	for line := range strings.Lines(text) {
		if slices.Contains(numbers, number) {
			spans = append(spans, [2]int{at, at + len(line)})
		}
		at, number = at+len(line), number+1
	}
	return spans
}

// hostFinder collects the tokens of the host declarations that are to go.
type hostFinder struct {
	marks  map[string]bool
	faulty [][2]int
	found  []signature.Token
}

// scope looks at the declarations of a file, a namespace or a struct.
func (h *hostFinder) scope(tokens []signature.Token, inStruct bool) {
	for len(tokens) > 0 {
		d := nextDeclaration(tokens)
		tokens = tokens[len(d.tokens):]
		switch {
		case d.kind == isNamespace:
			h.scope(d.body, false)
		case d.kind == isFunction && !h.marked(d.tokens[:d.head]) && (h.hasFault(d.tokens) || launches(d.body)):
			h.found = append(h.found, d.tokens...)
		case d.kind == isFunction || !h.hasFault(d.tokens):
		case d.kind == isStruct:
			// Its methods go first. A data member never goes alone: that would change the layout.
			before := len(h.found)
			if h.scope(d.body, true); len(h.found) == before && !inStruct && !h.marked(d.tokens) {
				h.found = append(h.found, d.tokens...)
			}
		case !inStruct && !h.marked(d.tokens):
			h.found = append(h.found, d.tokens...)
		}
	}
}

func (h *hostFinder) marked(tokens []signature.Token) bool {
	return slices.ContainsFunc(tokens, func(t signature.Token) bool { return h.marks[t.Text] })
}

func (h *hostFinder) hasFault(tokens []signature.Token) bool {
	from, to := tokens[0].At, tokens[len(tokens)-1].At
	return slices.ContainsFunc(h.faulty, func(span [2]int) bool { return span[0] <= to && from < span[1] })
}

// launches reports whether tokens hold a <<<.
func launches(tokens []signature.Token) bool {
	for i := 2; i < len(tokens); i++ {
		if tokens[i-2].Text == "<" && tokens[i-1].Text == "<" && tokens[i].Text == "<" {
			return true
		}
	}
	return false
}
