package native

import (
	"context"
	"fmt"
	"regexp"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/cache"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/signature"
	"github.com/gorun-gpu/gorun/internal/toolchain"
)

func (s *Spec) compileGLSL(ctx context.Context, src *Source, card driver.Card) (*compiled, error) {
	compiler, err := toolchain.FindGLSL()
	if err != nil {
		return nil, err
	}
	t, first, options, err := s.gather(src, func(string) string { return "" })
	if err != nil {
		return nil, err
	}
	if len(first) > 0 {
		return nil, base.Invalidf("flags: --pre-include is for CUDA C only")
	}
	unit := toolchain.Unit{Files: t.render(0), Options: append(s.defines("-D%s=%s"), options...)}
	for layer := 1; t.cyclic && layer < layers; layer++ {
		unit.Files = append(unit.Files, t.render(layer)...)
	}
	if len(t.files[0].edits) > 0 {
		unit.Files[0].Text = allowIncludes(unit.Files[0].Text)
	}
	key := append(unit.Key(), "glsl", compiler.Stamp(), card.Driver, fmt.Sprint(card.Version))
	code, err := cache.Get(key, func() ([]byte, error) { return compiler.Compile(ctx, unit, card.Version) })
	if err != nil {
		return nil, t.translate(err)
	}
	c, err := s.readSPIRV(code)
	if base.KindOf(err) == base.Compile {
		err = base.Prefix(err, "the GLSL compiler's output is not valid")
	}
	if err != nil {
		return nil, err
	}
	c.text = t.files[0].text
	return c, nil
}

var versionLine = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*version\b[ \t\w]*\w`)

// allowIncludes turns on #include, as glslc does and glslang does not, and keeps
// the numbers of the lines.
func allowIncludes(text string) string {
	m := versionLine.FindStringIndex(signature.StripComments(text))
	if m == nil {
		return text
	}
	return fmt.Sprintf("%s\n#extension GL_GOOGLE_include_directive : enable\n#line %d\n%s", text[:m[1]], signature.LineOf(text, m[1]), text[m[1]:])
}
