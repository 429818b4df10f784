package kernels

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/runtime"
)

// buffersInLua gives the host's Lua what docs/kernels.md says of axes and wide accesses.
const buffersInLua = `
local model, parts, faults, id = newproxy(true), {}, {}, 0
local Part = getmetatable(model)
local function part(memory, at)
  local p = newproxy(model)
  parts[p] = {memory = memory, at = at or {}}
  return p
end
local function locate(p, i, count)
  local m, at, flat = p.memory, {unpack(p.at)}, 0
  at[#at + 1] = i
  for axis, length in ipairs(m.shape) do
    if at[axis] < 0 or at[axis] + (axis == #at and count or 1) > length then
      faults[("%d %s"):format(at[axis], #at > 1 and ("axis %d of %s"):format(axis - 1, m.name) or m.name)] = true
      return nil
    end
    flat = flat * length + at[axis]
  end
  return flat
end
local function load(proxy, i, n, as)
  local p = parts[proxy]
  local bits, values = as and tonumber(as:sub(2)), {}
  local per = as and bits / p.memory.bits or 1
  local from, radix = locate(p, i, n * per), 2 ^ p.memory.bits
  for k = 1, n do
    local v = from and p.memory.data[from + k] or 0
    if from and as then
      v = 0
      for e = per, 1, -1 do v = v * radix + p.memory.data[from + (k - 1) * per + e] % radix end
      if as:sub(1, 1) == "i" and v >= 2 ^ (bits - 1) then v = v - 2 ^ bits end
    end
    values[k] = v
  end
  return unpack(values)
end
local function store(proxy, i, ...)
  local p = parts[proxy]
  local to = locate(p, i, select("#", ...))
  for k, v in ipairs(to and {...} or {}) do p.memory.data[to + k] = v end
end
function Part.__len(proxy) return parts[proxy].memory.shape[#parts[proxy].at + 1] end
function Part.__index(proxy, i)
  local memory, at = parts[proxy].memory, {unpack(parts[proxy].at)}
  at[#at + 1] = i
  if #at == #memory.shape then return load(proxy, i, 1) end
  return part(memory, at)
end
Part.__newindex, store2, store4 = store, store, store
function load2(p, i, as) return load(p, i, 2, as) end
function load4(p, i, as) return load(p, i, 4, as) end
function array(_, n) return part{shape = {n}, data = {}, bits = 0} end
shared = array
function global_id() return id end
for name in ("u8 i8 i16 f16 i32 f32 f64 i64"):gmatch("%S+") do _G[name] = function(v) return v end end

return function(kernel, block, groups, memories)
  function local_id() return id % block end
  local buffers = {}
  for i, m in ipairs(memories) do buffers[i] = part(m) end
  for thread = 0, block * groups - 1 do
    id = thread
    kernel(unpack(buffers))
  end
  return faults
end`

// onHost returns what the buffers must hold in the end, and the faults that may be reported.
func (s *structure) onHost() (want *outcome, faults map[string]bool) {
	L := luavm.New(luavm.Options{})
	defer L.Close()
	for _, text := range []string{buffersInLua, s.text} {
		L.Push(rig.Must(luavm.Load(L, either(text == s.text, "structure", "host"), []byte(text))))
		rig.Check(luavm.Call(L, 0, 1))
	}
	memories, contents := L.NewTable(), map[*memory]*lua.LTable{}
	for _, b := range s.buffers {
		m, shape, data := L.NewTable(), L.NewTable(), L.NewTable()
		for _, n := range b.shape {
			shape.Append(lua.LNumber(n))
		}
		for _, v := range b.initial {
			data.Append(lua.LNumber(convert(v, b.elem.readAs(), f64).f))
		}
		for key, v := range map[string]lua.LValue{"name": lua.LString(b.name), "bits": lua.LNumber(b.elem.bits()), "shape": shape, "data": data} {
			m.RawSetString(key, v)
		}
		memories.Append(m)
		contents[b.memory] = data
	}
	L.Push(lua.LNumber(s.block))
	L.Push(lua.LNumber(s.groups))
	L.Push(memories)
	rig.Check(luavm.Call(L, 4, 1))

	want, faults = &outcome{contents: map[*memory][]value{}}, map[string]bool{}
	L.CheckTable(-1).ForEach(func(key, _ lua.LValue) { faults[key.String()] = true })
	for m, data := range contents {
		for i := range m.length {
			want.contents[m] = append(want.contents[m], convert(whole(i32, int(data.RawGetInt(i+1).(lua.LNumber))), i32, m.elem))
		}
	}
	return want, faults
}

var axisFault = regexp.MustCompile(`index (-?\d+) is out of bounds for ([\w ]+),`)

func (s *structure) spec(unchecked bool) runtime.KernelSpec {
	return runtime.KernelSpec{Lua: s.text, Signature: s.signature, Name: "structure", Block: []int{s.block}, Unchecked: unchecked}
}

// check runs s with its buffers at addresses that suit any access, or with a skew at others.
func (s *structure) check(ctx context.Context, d *runtime.Device, skew int) error {
	want, faults := s.onHost()
	k, err := runtime.NewKernel(s.spec(len(faults) == 0 && s.groups == 1))
	if err != nil {
		return err
	}
	defer k.Free()
	var laid []*memory
	for i, b := range s.buffers {
		gap := &memory{elem: u8, initial: make([]value, -len(lay(laid).data)&31+skew*i%5*b.elem.bits()/8)}
		laid, want.contents[gap] = append(laid, gap, b.memory), gap.initial
	}
	before := lay(laid)
	block := rig.Must(runtime.Upload(ctx, d, before.data))
	defer block.Free()
	var args []any
	for i, b := range s.buffers {
		args = append(args, rig.Must(block.View(before.offsets[2*i+1], b.shape, dtypes[b.elem])))
	}
	if err := rig.Must(d.Stream()).Launch(ctx, k, runtime.Grid(s.groups), args...); err != nil {
		return err
	}
	err = d.Sync(ctx)
	if found := axisFault.FindStringSubmatch(fmt.Sprint(err)); (err != nil || len(faults) > 0) &&
		(!errors.Is(err, runtime.ErrKernelFault) || found == nil || !faults[found[1]+" "+found[2]]) {
		return errors.Join(fmt.Errorf("want one of the faults %v", faults), err)
	}
	return want.checkContents(laid, before, rig.Must(runtime.Read[byte](ctx, block)))
}

func TestStructuresAgreeWithHostLua(t *testing.T) {
	for _, target := range append(rig.Targets(), rig.Target{Name: "sanitize", Config: config.Config{Sanitize: true}}) {
		t.Run(target.Name, func(t *testing.T) {
			target.Sweep(t)
			t.Parallel()
			d := rig.Open(t, target.Config).Devices()[0]
			count, failures := kernelsToTry(either(d.Info().Backend == "cpu", 40, 5)), 0
			for seed := *firstSeed; seed < *firstSeed+uint64(count) && failures < mostFailures; seed++ {
				s := newStructure(seed)
				if err := s.check(t.Context(), d, int(seed%3)); err != nil {
					failures++
					t.Errorf("-kernels 1 -seed %d: %v\n%d groups of %d, signature %q\n%s", seed, err, s.groups, s.block, s.signature, s.text)
				}
			}
		})
	}
}

func TestStructuresAssemble(t *testing.T) {
	t.Parallel()
	path := testenv.Tool(t, "ptxas", "install conda-forge's cuda-nvcc-tools")
	for n := range uint64(kernelsToTry(6)) {
		k := rig.Must(runtime.NewKernel(newStructure(*firstSeed + n).spec(false)))
		if err := validate(t.Context(), k, "ptx", t.TempDir(), path, []string{"--gpu-name", "sm_80", "--opt-level", "0"}); err != nil {
			t.Errorf("-kernels 1 -seed %d: %v", *firstSeed+n, err)
		}
	}
}

func TestStructuresCoverTheirForms(t *testing.T) {
	const programs = 60
	var text strings.Builder
	faulting := 0
	for seed := range uint64(programs) {
		s := newStructure(seed)
		_, faults := s.onHost()
		faulting += min(len(faults), 1)
		fmt.Fprintln(&text, strings.TrimPrefix(s.text, structureLibrary), s.signature)
	}
	for _, form := range strings.Fields(`load2( load4( store2( store4( "u32" "i16" shared( array( [][][][][][] either( search( fold( :move( .at:move( break`) {
		if !strings.Contains(text.String(), form) {
			t.Errorf("none of %d kernels has %q", programs, form)
		}
	}
	if t.Logf("%d of %d kernels fault", faulting, programs); faulting < programs/10 || faulting > programs/2 {
		t.Error("want a tenth to a half")
	}
}
