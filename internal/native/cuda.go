package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/cache"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/signature"
	"github.com/gorun-gpu/gorun/internal/toolchain"
)

// cudaBuild compiles one CUDA C source with one compiler.
type cudaBuild struct {
	*tree
	compiler toolchain.CUDACompiler
	arch     int
	// first are the directives before the source.
	first   []string
	options []string
	tokens  [][]signature.Token // of each file
	members []string
	// variables are those that are to be set.
	variables []string
	// picker is C++ that an entry needs in order to be one function.
	picker string
	// prelude says that the source needs toolchain.Prelude.
	prelude     bool
	cooperative bool
}

// cudaResult is what the cache keeps: a line for each string, and then the code.
type cudaResult struct {
	// entry is the kernel in C++, symbol its lowered name, and report the probe's.
	entry, symbol, report string
	// variables has the symbol and the report of each that is to be set, between spaces.
	variables string
	code      []byte
	// ptx and read are those of toolchain.Output, and are not kept.
	ptx  string
	read []string
}

// cudaFormat names the form of cudaResult and the changes that cudaBuild makes.
const cudaFormat = "cuda 3"

func (r cudaResult) bytes() []byte {
	return append([]byte(r.entry+"\n"+r.symbol+"\n"+r.report+"\n"+r.variables+"\n"), r.code...)
}

func parseCUDAResult(data []byte) (r cudaResult) {
	for _, field := range []*string{&r.entry, &r.symbol, &r.report, &r.variables} {
		line, rest, _ := bytes.Cut(data, []byte("\n"))
		*field, data = string(line), rest
	}
	r.code = data
	return r
}

func (s *Spec) newCUDABuild(src *Source, compiler toolchain.CUDACompiler, arch int) (b *cudaBuild, err error) {
	b = &cudaBuild{compiler: compiler, arch: arch, cooperative: s.Cooperative}
	if b.tree, b.first, b.options, err = s.gather(src, compiler.Header); err != nil {
		return nil, err
	}
	// As options they would also reach NVRTC's own header, which a macro T breaks.
	b.first = append(s.defines("#define %s %s\n\n"), b.first...)
	for _, f := range b.files {
		b.tokens = append(b.tokens, signature.Tokens(signature.StripComments(f.text)))
	}
	b.members = signature.MemberNames(b.tokens)
	if b.variables, err = s.variablesToSet(b.tokens); err != nil {
		return nil, err
	}
	return b, nil
}

// PTX compiles the kernel's CUDA C for an architecture, and needs no card. Without an
// Entry it has all the source's kernels.
func (s *Spec) PTX(ctx context.Context, src *Source, arch int) (string, error) {
	_, text, err := s.withCUDACompiler(ctx, src, toolchain.Card{}, arch, func(b *cudaBuild) ([]byte, error) {
		return b.cached("PTX of "+s.cudaEntry(), "", func() ([]byte, []string, error) {
			var names []string
			if s.cudaEntry() != "" {
				r, err := b.run(ctx, s.cudaEntry())
				if err != nil {
					return nil, nil, err
				}
				names = append(names, r.entry)
			}
			out, err := b.compile(ctx, "", true, names...)
			if err != nil {
				return nil, nil, err
			}
			return out.Code, out.Read, nil
		})
	})
	return string(text), base.Prefix(err, "%s", src.label())
}

func (s *Spec) compileCUDA(ctx context.Context, src *Source, card driver.Card) (*compiled, error) {
	b, data, err := s.withCUDACompiler(ctx, src, toolchain.Card{Driver: card.Version, Arch: card.Arch}, card.Arch, func(b *cudaBuild) ([]byte, error) {
		return b.cached(s.cudaEntry(), card.Driver, func() ([]byte, []string, error) {
			r, err := b.run(ctx, s.cudaEntry())
			if err == nil {
				err = b.checkCode(ctx, r)
			}
			return r.bytes(), r.read, err
		})
	})
	if err != nil {
		return nil, err
	}
	r := parseCUDAResult(data)
	c, err := readOutput(r.code)
	if err != nil {
		return nil, err
	}
	if c.Kernel, err = chooseKernel(c.cuda.Kernels, r.symbol); err != nil {
		return nil, base.Invalidf("the entry %s is not a __global__ function that the source defines%s", base.Quote(r.entry), b.entryPoints(c.cuda.Kernels))
	}
	if err := (signature.Probe{Members: b.members}).Apply(c.Params, r.report); err != nil {
		return nil, err
	}
	if c.variables, err = s.encodeVariables(b.variables, r.variables, signature.Probe{Members: b.members}); err != nil {
		return nil, err
	}
	signature.NameParams(c.Params, r.entry, b.tokens)
	c.text = b.files[0].text
	return c, nil
}

func readOutput(code []byte) (*compiled, error) {
	return readCUDA(code, !bytes.HasPrefix(code, []byte("\x7fELF")))
}

// cached keeps what build makes of the source for an entry.
func (b *cudaBuild) cached(entry, driver string, build func() (payload []byte, read []string, err error)) ([]byte, error) {
	if b.computed {
		// The compiler must search for itself, and what it finds is not known here.
		payload, _, err := build()
		return payload, err
	}
	return cache.GetReading(b.key(entry, driver), build)
}

// key covers all that the compiler is given.
func (b *cudaBuild) key(entry, driver string) []string {
	key := append(b.unit("").Key(), cudaFormat, entry, b.compiler.Stamp(), driver, fmt.Sprint(b.arch, b.variables, b.cooperative), signature.Probe{Members: b.members}.Text())
	return append(key, slices.Sorted(maps.Values(b.stamps))...)
}

func (b *cudaBuild) searchDirs() (dirs []string) {
	for _, f := range b.files {
		if dir := f.dir + "/."; f.dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	dirs = append(dirs, b.dirs...)
	for i, dir := range dirs {
		dirs[i], _ = filepath.Abs(dir) // nvcc runs elsewhere; without a working directory there is nothing to find
	}
	return dirs
}

// run finds the kernel where entry does not name it in C++, and compiles it.
func (b *cudaBuild) run(ctx context.Context, entry string) (cudaResult, error) {
	var refused error
	if entry != "" {
		r, err := b.probe(ctx, entry)
		if base.KindOf(err) != base.Compile {
			return r, err
		}
		refused = err
	}
	// The source alone tells its own mistakes, and which kernels it has.
	kernels, err := b.kernels(ctx)
	if err != nil {
		return cudaResult{}, err
	}
	k, err := chooseKernel(kernels, entry)
	switch {
	case err == nil && signature.SourceName(k.Entry) != k.Entry:
		return b.probeOverload(ctx, signature.SourceName(k.Entry), len(k.Params), entry != signature.SourceName(k.Entry))
	case err == nil && strings.HasPrefix(k.Entry, "_Z"):
		return cudaResult{}, base.Invalidf(`the entry option must name the kernel %s in C++, as in "scale<float>"`, k.Entry)
	case err == nil:
		scope, _ := scopeOf(slices.Concat(b.tokens...), k.Entry)
		return b.probe(ctx, scope+k.Entry)
	case entry == "" && len(kernels) == 0:
		return cudaResult{}, base.Invalidf(`it has no __global__ function; for a template, the entry option names an instance, such as "scale<float>"%s`, b.entryPoints(nil))
	case entry == "":
		return cudaResult{}, ambiguous(b.entryNames(kernels))
	case !strings.ContainsAny(entry, "<(") && !holds(slices.Concat(b.tokens...), entry):
		return cudaResult{}, unknownEntry(entry, b.entryNames(kernels))
	case strings.Contains(refused.Error(), "during instantiation of"):
		return cudaResult{}, refused
	default:
		return cudaResult{}, base.Invalidf(`the entry %s does not name one kernel: a template needs its arguments, as in "scale<float>", `+
			`a namespace its name, and an overload a cast, as in "(void(*)(float*))scale"%s%s`, base.Quote(entry), entryFault(refused), b.entryPoints(kernels))
	}
}

// entryNames lists the kernels that were compiled, and as "name<...>" the templates of which none was.
func (b *cudaBuild) entryNames(kernels []signature.Kernel) []string {
	names := kernelNames(kernels)
	for _, tokens := range b.tokens {
		for _, name := range kernelTemplates(tokens) {
			if !slices.ContainsFunc(names, func(known string) bool { return strings.Contains("::"+known, "::"+name+"<") }) {
				names = append(names, name+"<...>")
			}
		}
	}
	return names
}

// entryPoints ends a message with the entryNames.
func (b *cudaBuild) entryPoints(kernels []signature.Kernel) string {
	return listEntries(b.entryNames(kernels))
}

// entryFault returns the compiler's first complaint, unless that is of the probe.
func entryFault(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	if _, fault, ok := strings.Cut(line, "error: "); ok && !strings.Contains(fault, "gorun_probe") {
		return "; the compiler says: " + fault
	}
	return ""
}

func (b *cudaBuild) kernels(ctx context.Context) ([]signature.Kernel, error) {
	out, err := b.compile(ctx, "", true)
	if err != nil {
		return nil, err
	}
	c, err := readOutput(out.Code)
	switch {
	case errors.Is(err, signature.ErrNoKernel):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return c.cuda.Kernels, nil
}

// probe compiles the kernel that entry names, with the question for its types.
func (b *cudaBuild) probe(ctx context.Context, entry string) (cudaResult, error) {
	p := signature.Probe{Entry: entry, Members: b.members}
	names := []string{entry, p.Expression()}
	for _, name := range b.variables {
		names = append(names, "&"+name, p.VariableExpression(name))
	}
	out, err := b.compile(ctx, p.Text(), false, names...)
	if base.KindOf(err) == base.Compile && p.MembersFailed(err.Error()) {
		// A struct that resists the search for its members is passed as bytes.
		p.Members = nil
		out, err = b.compile(ctx, p.Text(), false, names...)
	}
	if err != nil {
		return cudaResult{}, err
	}
	return cudaResult{entry, out.Lowered[0], out.Lowered[1], strings.Join(out.Lowered[2:], " "), out.Code, out.PTX, out.Read}, nil
}

// probeOverload is probe for a name that other functions may share, as the host's launcher
// often does. It tells them apart by the number of parameters. With plain, it tries the name alone first.
func (b *cudaBuild) probeOverload(ctx context.Context, name string, params int, plain bool) (cudaResult, error) {
	if plain {
		if r, err := b.probe(ctx, name); base.KindOf(err) != base.Compile {
			return r, err
		}
	}
	var classes, types []string
	for i := range params {
		classes, types = append(classes, fmt.Sprintf(", class gorun_%d", i)), append(types, fmt.Sprintf("gorun_%d", i))
	}
	b.picker = fmt.Sprintf("\n#line 1 \"gorun's choice among overloads\"\ntemplate <int = 0%s> __device__ auto gorun_pick(void (*gorun_f)(%s)) -> decltype(gorun_f);\n",
		strings.Join(classes, ""), strings.Join(types, ", "))
	r, err := b.probe(ctx, "(decltype(gorun_pick("+name+")))"+name)
	if base.KindOf(err) == base.Compile && strings.Contains(err.Error(), "gorun_pick") {
		return r, base.Invalidf(`other functions have the name and the number of parameters of the kernel %s, so the entry option needs a cast, as in "(void(*)(float*))scale"`, name)
	}
	return r, err
}

// compile compiles the source followed by last. For NVRTC it adds, where the log shows
// the need, what nvcc declares unasked.
func (b *cudaBuild) compile(ctx context.Context, last string, stopAtPTX bool, names ...string) (*toolchain.Output, error) {
	u := b.unit(last)
	u.StopAtPTX = stopAtPTX
	out, err := b.compiler.Compile(ctx, u, b.arch, names)
	if _, isNVRTC := b.compiler.(*toolchain.NVRTC); isNVRTC && !b.prelude && base.KindOf(err) == base.Compile && undeclared.MatchString(err.Error()) {
		b.prelude = true
		return b.compile(ctx, last, stopAtPTX, names...)
	}
	return out, err
}

// undeclared matches complaints that toolchain.Prelude may cure. It is not added
// always, since sources written for NVRTC declare such names themselves.
var undeclared = regexp.MustCompile(`identifier "(u?int\w*_t|uint|ushort|ulong|ssize_t|offsetof|INFINITY|NAN|HUGE_VALF?|M_\w+|[A-Z0-9]+_(MIN|MAX|EPSILON|BIT|C))" is undefined|namespace "std" has no member`)

func (b *cudaBuild) unit(last string) toolchain.Unit {
	files := b.render(-1)
	for i, f := range b.files {
		files[i].Text = fmt.Sprintf("#line 1 \"%s\"\n%s", strings.ReplaceAll(lineName(f), `\`, `\\`), files[i].Text)
	}
	files[0].Text = strings.Join(b.first, "") + files[0].Text + b.picker + last
	if b.prelude {
		files[0].Text = toolchain.Prelude + files[0].Text
	}
	u := toolchain.Unit{Files: files, Options: b.options}
	if b.computed {
		u.Search = b.searchDirs()
	}
	return u
}

// lineName is a file's name in the log, in __FILE__ and in debug information.
func lineName(f *file) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r == '"' {
			return '_'
		}
		return r
	}, f.name)
}
