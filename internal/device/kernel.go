package device

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/front"
	"github.com/gorun-gpu/gorun/internal/native"
)

type KernelSpec struct {
	Lua             string
	Files           []string
	CUDA, PTX, GLSL string
	Cubin, SPIRV    []byte
	Dir             string
	FS              fs.FS

	Name, Signature string
	Block           []int
	Constants       map[string]any
	Unchecked       bool
	Subgroup        int
	FastMath        bool

	Entry                  string
	Defines                map[string]string
	Include, Flags, Params []string
	Cooperative            bool
	Cluster                []int
}

// Kernel is a function that devices can run. It belongs to no device or runtime.
type Kernel struct {
	name  string
	block [3]int // zero: not given

	ir     *kernel.Kernel // a Lua kernel
	digest [sha256.Size]byte
	native *native.Spec
	// inPlace says that stopping it leaves what it has not written as it was. An
	// operator's results have no earlier contents, and native code cannot be stopped.
	inPlace bool

	freed    atomic.Bool
	building Gate
	// programs is replaced, never changed, so that a launch reads it with no lock.
	programs atomic.Pointer[[]*Program]
}

func NewKernel(spec KernelSpec) (*Kernel, error) {
	if spec.Lua == "" {
		return newNativeKernel(spec)
	}
	options := front.Options{Name: spec.Name, Unchecked: spec.Unchecked}
	ir, err := front.FromSource(cmp.Or(spec.Name, "kernel"), spec.Lua, spec.Signature, spec.Constants, options)
	if err != nil {
		return nil, err
	}
	return UserKernel(ir, spec)
}

// UserKernel makes a kernel of a user's compiled Lua. Of spec it takes only the options.
func UserKernel(ir *kernel.Kernel, spec KernelSpec) (*Kernel, error) {
	k, err := newLuaKernel(ir, spec)
	if err == nil {
		k.inPlace = true
	}
	return k, err
}

// KernelOf makes an operator's kernel of its IR. With a nil block the group has the default
// size, or that which the compiler picks for tiles. Its results have no earlier contents,
// so stopping it spoils them.
func KernelOf(ir *kernel.Kernel, name string, block []int) (*Kernel, error) {
	return newLuaKernel(ir, KernelSpec{Name: name, Block: block})
}

func newKernel(name string, block []int) (*Kernel, error) {
	k := &Kernel{name: name, building: NewGate()}
	if block == nil {
		return k, nil
	}
	if len(block) < 1 || len(block) > 3 || slices.Min(block) < 1 || slices.Max(block) > 1<<20 {
		return nil, base.Invalidf("got the block %s, want one to three sizes from 1 to the device's limit", base.FormatShape(block))
	}
	k.block = [3]int{1, 1, 1}
	copy(k.block[:], block)
	return k, nil
}

func newLuaKernel(ir *kernel.Kernel, spec KernelSpec) (*Kernel, error) {
	if len(spec.Files)+len(spec.CUDA)+len(spec.PTX)+len(spec.GLSL)+len(spec.Cubin)+len(spec.SPIRV) > 0 {
		return nil, base.Invalidf("got Lua and a native source, want one or the other: a Lua kernel runs on every back end")
	}
	if len(spec.Entry)+len(spec.Defines)+len(spec.Include)+len(spec.Flags)+len(spec.Params) > 0 {
		return nil, base.Invalidf("entry, defines, include, flags and params are for native kernels, and this one is Lua")
	}
	if spec.Cooperative || spec.Cluster != nil {
		return nil, base.Invalidf("cooperative and cluster are for native CUDA kernels, and this one is Lua")
	}
	k, err := newKernel(cmp.Or(spec.Name, "(unnamed)"), spec.Block)
	if err != nil {
		return nil, err
	}
	if err := checkSubgroup(spec.Subgroup); err != nil {
		return nil, err
	}
	if spec.Subgroup != 0 || spec.FastMath {
		own := *ir
		own.Subgroup, own.FastMath, ir = spec.Subgroup, spec.FastMath, &own
	}
	k.ir, k.digest = ir, sha256.Sum256([]byte(ir.String()))
	return k, nil
}

func checkSubgroup(n int) error {
	if n < 0 || n > kernel.MaxSubgroup || n&(n-1) != 0 {
		return base.Invalidf("got subgroup = %d, want a power of two from 1 to %d", n, kernel.MaxSubgroup)
	}
	return nil
}

func newNativeKernel(spec KernelSpec) (*Kernel, error) {
	if spec.FastMath {
		return nil, base.Invalidf("fast_math is for Lua kernels, and this one is native")
	}
	if err := checkSubgroup(spec.Subgroup); err != nil {
		return nil, err
	}
	n := &native.Spec{
		FS: spec.FS, Entry: spec.Entry, Defines: maps.Clone(spec.Defines), Flags: slices.Clone(spec.Flags),
		Constants: map[string]any{}, Params: slices.Clone(spec.Params), Signature: spec.Signature, Subgroup: spec.Subgroup,
		Cooperative: spec.Cooperative, Cluster: slices.Clone(spec.Cluster),
	}
	for name, value := range spec.Constants {
		n.Constants[name] = Detach(value)
	}
	for _, dir := range spec.Include {
		n.Include = append(n.Include, spec.resolve(dir))
	}
	name := cmp.Or(spec.Name, spec.Entry)
	for _, file := range spec.Files {
		source, err := spec.readSource(file)
		if err != nil {
			return nil, err
		}
		n.Sources = append(n.Sources, source)
		name = cmp.Or(name, filepath.Base(file))
	}
	for _, inline := range []native.Source{
		{Language: native.CUDA, Name: "kernel.cu", Code: []byte(spec.CUDA)},
		{Language: native.PTX, Name: "kernel.ptx", Code: []byte(spec.PTX)},
		{Language: native.Cubin, Name: "kernel.cubin", Code: slices.Clone(spec.Cubin)},
		{Language: native.GLSL, Name: "kernel.comp", Code: []byte(spec.GLSL)},
		{Language: native.SPIRV, Name: "kernel.spv", Code: slices.Clone(spec.SPIRV)},
	} {
		if len(inline.Code) > 0 {
			inline.Dir = spec.resolve(".")
			n.Sources = append(n.Sources, inline)
		}
	}
	if len(n.Sources) == 0 {
		return nil, base.Invalidf("got a kernel with no source, want a Lua function, a file, or cuda, ptx, cubin, glsl or spirv")
	}
	k, err := newKernel(name, spec.Block)
	if err != nil {
		return nil, err
	}
	n.Block, k.native = k.block, n
	if err := n.Check(); err != nil {
		return nil, err
	}
	return k, nil
}

func (spec *KernelSpec) resolve(name string) string {
	switch {
	case spec.FS != nil:
		return path.Join(spec.Dir, name)
	case filepath.IsAbs(name):
		return name
	default:
		return filepath.Join(spec.Dir, name)
	}
}

func (spec *KernelSpec) readSource(file string) (source native.Source, err error) {
	source.Name = spec.resolve(file)
	if source.Dir = filepath.Dir(source.Name); spec.FS != nil {
		source.Dir = path.Dir(source.Name)
	}
	if source.Language, err = native.LanguageOf(file); err != nil {
		return source, err
	}
	f, _, err := fileio.OpenRegular(spec.FS, source.Name)
	if err == nil {
		defer f.Close()
		source.Code, err = fileio.ReadAtMost(f, source.Language.MaxSize())
	}
	return source, base.Prefix(err, "cannot read the kernel %s", source.Name)
}

func (k *Kernel) Name() string {
	if programs := k.programs.Load(); k.name == "" && programs != nil && len(*programs) > 0 {
		return (*programs)[0].Name
	}
	return cmp.Or(k.name, "(unnamed)")
}

func (k *Kernel) Compile(ctx context.Context, d *Device) error {
	if d == nil {
		return NilError("device")
	}
	if err := d.core.Enter(); err != nil {
		return err
	}
	defer d.core.Unlock()
	_, err := d.core.program(ctx, k, &Extent{axes: 1})
	return err
}

type KernelInfo struct {
	Shared             int
	Registers, Spilled int
	Occupancy          float64
	Groups             int
}

func (k *Kernel) Info(ctx context.Context, d *Device) (KernelInfo, error) {
	if d == nil {
		return KernelInfo{}, NilError("device")
	}
	if err := d.core.Enter(); err != nil {
		return KernelInfo{}, err
	}
	defer d.core.Unlock()
	extent := &Extent{axes: 1}
	p, err := d.core.program(ctx, k, extent)
	if err != nil {
		return KernelInfo{}, err
	}
	u, err := p.usage(cmp.Or(p.block, k.block, extent.defaultBlock()), 0)
	return KernelInfo{p.shared, u.Registers, u.Spilled, u.Occupancy, u.Groups * d.core.info.ComputeUnits}, err
}

func (k *Kernel) Source(ctx context.Context, target string) (string, error) {
	if err := k.Err(); err != nil {
		return "", err
	}
	if target = strings.ToLower(target); k.ir != nil {
		return luaSource(k, target)
	}
	languages := map[string][]native.Language{
		"cuda": {native.CUDA, native.PTX, native.Cubin}, "ptx": {native.PTX}, "cubin": {native.Cubin},
		"vulkan": {native.GLSL, native.SPIRV}, "glsl": {native.GLSL}, "spirv": {native.SPIRV}, "spv": {native.SPIRV},
	}
	if languages[target] == nil {
		return "", base.Unknown("target", target, slices.Sorted(maps.Keys(languages)))
	}
	for _, source := range k.native.Sources {
		if slices.Contains(languages[target], source.Language) {
			return string(source.Code), nil
		}
	}
	if at := slices.IndexFunc(k.native.Sources, func(s native.Source) bool { return s.Language == native.CUDA }); at >= 0 && target == "ptx" {
		return k.native.PTX(ctx, &k.native.Sources[at], sampleTiles(target).Arch)
	}
	return "", unsupportedf("kernel %s has no %s source", k.Name(), target)
}

func (k *Kernel) Err() error {
	if k.freed.Load() {
		return FreedError("kernel")
	}
	return nil
}

func (k *Kernel) String() string { return fmt.Sprintf("kernel %s", k.Name()) }

func (k *Kernel) Free() {
	k.freed.Store(true)
	k.programs.Store(nil)
}

// SourceBytes returns the size of the kernel's listing, or of its native sources.
func (k *Kernel) SourceBytes() (bytes int64) {
	if k.ir != nil {
		return int64(len(k.ir.String()))
	}
	for _, source := range k.native.Sources {
		bytes += int64(len(source.Code))
	}
	return bytes
}

// Essence returns a comparable value that is equal for two Lua kernels of the same code,
// whatever its lines.
func (k *Kernel) Essence() any {
	if k.ir == nil {
		return k
	}
	ir := *k.ir
	ir.Sites, ir.Block = slices.Clone(ir.Sites), k.block
	for i := range ir.Sites {
		ir.Sites[i].File, ir.Sites[i].Line = "", 0
	}
	return sha256.Sum256([]byte(ir.String()))
}

// Identity is equal, in any process, for kernels of the same code and options. That of a
// native kernel covers what it includes once it has been compiled.
func (k *Kernel) Identity() string {
	if k.ir != nil {
		return fmt.Sprintf("%x", k.Essence())
	}
	n, sum := k.native, sha256.New()
	fmt.Fprintf(sum, "%q %v %d %q %q %v %v %v", n.Entry, n.Block, n.Subgroup, n.Defines, n.Flags, n.Constants, n.Cooperative, n.Cluster)
	for _, source := range n.Sources {
		fmt.Fprintf(sum, " %x", sha256.Sum256(source.Code))
	}
	if programs := k.programs.Load(); programs != nil {
		sum.Write((*programs)[0].code[:])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
