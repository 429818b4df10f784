package device_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// A slow kernel takes turns steps in each thread, counts the threads that come to the
// end in done[0], and keeps the result in y.
func slowKernel(name, body string) *runtime.Kernel {
	return must(runtime.NewKernel(runtime.KernelSpec{
		Name: name, Signature: "u32[], u32[], i32", Block: []int{64},
		Lua: fmt.Sprintf(`function(y, done, turns)
		  local v, i = u32(global_id()), local_id()
		  local function step() v = bit.bxor(v * 1664525, bit.rshift(v, 13)) + 1 end
		  %s
		  if v == 12345 then y[0] = v end
		  if i == 0 then atomic_add(done, 0, 1) end
		end`, body),
	}))
}

var slowKernels = []*runtime.Kernel{
	slowKernel("counted", "for _ = 1, turns do step() end"),
	slowKernel("while", "local n = 0 while n < turns do step() n = n + 1 end"),
	slowKernel("nested", "for _ = 1, idiv(turns, 50) do for _ = 1, 50 + i % 2 do step() end end"),
	slowKernel("barriers", "for _ = 1, idiv(turns, 8) do step() v = v + group_min(v) end"),
	slowKernel("then a barrier", "for _ = i % 2, turns do step() end v = v + group_sum(v)"),
	slowKernel("under a guard", "if i < #y then for _ = i % 2, idiv(turns, 8) do step() v = v + group_max(v) end end"),
}

// stoppable queues work that would take about 20 s by itself, and then stops it.
type stoppable struct {
	*testing.T
	dev           *runtime.Device
	stream        *runtime.Stream
	y, done       *runtime.Buffer
	groups, turns int
}

func eachStoppable(t *testing.T, test func(s *stoppable)) {
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		s := &stoppable{T: t, dev: d, stream: newStream(d), y: words(d, 40, 7), done: words(d, 1, 0), groups: 256, turns: 1 << 30}
		if d.Info().Kind == "software" {
			s.groups, s.turns = 40_000, 40_000 // lavapipe allows no longer loops
		}
		test(s)
	})
}

func words(d *runtime.Device, n int, value uint32) *runtime.Buffer {
	return must(runtime.Upload(ctx, d, slices.Repeat([]uint32{value}, n)))
}

func (s *stoppable) launch(k *runtime.Kernel) {
	rig.Check(s.stream.Launch(ctx, k, runtime.Grid(s.groups), s.y, s.done, s.turns))
}

// stop interrupts the work once it is under way, and checks that it came to no end.
func (s *stoppable) stop() {
	s.Helper()
	must(s.stream.Done())
	time.Sleep(20 * time.Millisecond)
	asked := time.Now()
	s.dev.Interrupt()
	rig.Check(s.dev.Sync(ctx))
	s.Logf("stopped after %v", time.Since(asked))
	if done := must(runtime.Read[uint32](ctx, s.done))[0]; int(done) > s.groups/2 {
		s.Fatalf("%d of %d groups came to their end", done, s.groups)
	}
}

func (s *stoppable) holds(b *runtime.Buffer, value uint32) {
	s.Helper()
	rig.Expect(s.T, b, slices.Repeat([]uint32{value}, b.Len())...)
}

func (s *stoppable) spoilt(b *runtime.Buffer) {
	s.Helper()
	for range 2 {
		_, err := runtime.Read[uint32](ctx, b)
		rig.Refused(s, err, runtime.ErrFailedPrecondition, "stopped")
	}
	rig.Refused(s, s.stream.Launch(ctx, mix, runtime.Threads(1), b, s.y, 1), runtime.ErrFailedPrecondition)
	rig.Refused(s, s.stream.Copy(ctx, words(s.dev, b.Len(), 0), b), runtime.ErrFailedPrecondition)
}

func TestInterruptStopsACheckedKernel(t *testing.T) {
	eachStoppable(t, func(s *stoppable) {
		for _, k := range slowKernels {
			rig.Check(s.done.Fill(ctx, 0))
			s.launch(k)
			s.stop()
			// The same kernel, on the same stream, then runs to its end.
			rig.Check(s.done.Fill(ctx, 0))
			rig.Check(s.stream.Launch(ctx, k, runtime.Grid(3), s.y, s.done, 20_000))
			s.holds(s.done, 3)
		}
	})
}

func TestInterruptStopsKernelsWithoutLongLoops(t *testing.T) {
	brief := slowKernel("brief", "for _ = 1, 1000 do step() end")
	eachStoppable(t, func(s *stoppable) {
		s.groups = 1 << 20
		if s.dev.Info().Kind == "gpu" {
			s.groups = 1<<25 - 1
		}
		s.launch(brief)
		s.stop()

		rig.Check(s.done.Fill(ctx, 0))
		all := s.groups
		for s.groups = all / 1024; all > 0; all -= s.groups {
			s.launch(brief)
		}
		s.groups *= 1024
		s.stop()
	})
}

// A small launch reads before it looks at the gate, so a later pass of topk finds what its memory held before.
func TestASkippedOperatorFollowsNoStaleIndex(t *testing.T) {
	eachStoppable(t, func(s *stoppable) {
		s.y = words(s.dev, 4096, 7)
		must(s.stream.Op(ctx, "topk", s.y, 5)) // which compiles it
		var used []*runtime.Buffer
		for range 64 {
			used = append(used, words(s.dev, 64, 0x3fff_0000))
		}
		for _, b := range used {
			b.Free()
		}
		rig.Check(s.dev.Sync(ctx))
		s.launch(slowKernels[0])
		top := must(s.stream.Op(ctx, "topk", s.y, 5))
		s.stop()
		s.spoilt(top[0])
	})
}

func TestWhatDependsOnAStoppedKernelTakesNoEffect(t *testing.T) {
	eachStoppable(t, func(s *stoppable) {
		d, other := s.dev, newStream(s.dev)
		copied, added, far, filled, untouched := words(d, 40, 1), words(d, 40, 2), words(d, 40, 3), words(d, 40, 4), words(d, 40, 5)
		neighbour := d.Session(nil)
		theirs := words(neighbour, 40, 6)
		rig.Check(add.Compile(ctx, d))
		must(s.stream.Op(ctx, "add", s.y, s.y))[0].Free()

		s.launch(slowKernels[0])
		rig.Check(s.stream.Copy(ctx, copied, s.y))
		rig.Check(s.stream.Launch(ctx, add, runtime.Threads(40), added, s.y, 1))
		sum := must(s.stream.Op(ctx, "add", s.y, s.y))[0]
		rig.Check(other.Copy(ctx, far, sum))
		rig.Check(other.Copy(ctx, must(s.y.View(1, []int{39}, 0)), must(copied.View(0, []int{39}, 0))))
		clone := must(s.y.To(ctx, d))
		rig.Check(filled.Fill(ctx, 9))
		rig.Check(newStream(neighbour).Launch(ctx, add, runtime.Threads(40), theirs, copied, 10))
		s.stop()

		for b, want := range map[*runtime.Buffer]uint32{copied: 1, added: 2, far: 3, filled: 9, untouched: 5, theirs: 11} {
			s.holds(b, want)
		}
		s.holds(must(s.y.View(1, []int{39}, 0)), 7)
		s.spoilt(sum)
		s.spoilt(clone)

		// A kernel that writes a part shows none of the bytes that the memory held.
		rig.Check(s.stream.Launch(ctx, add, runtime.Threads(1).Block(1), sum, untouched, 1))
		rig.Expect(s.T, sum, append([]uint32{6}, make([]uint32, 39)...)...)
		rig.Check(runtime.Write(ctx, clone, 8, []uint32{8, 8}))
		s.holds(must(clone.View(8, []int{2}, 0)), 8)
		s.spoilt(clone)
	})
}

func TestALoopThatTheDriverCutsIsAFault(t *testing.T) {
	for _, k := range []*runtime.Kernel{
		luaKernel("u32[], i32", "function(y, n) for _ = 1, n do for j = 1, n do y[0] = y[0] + math.min(j, 1) end end end"),
		luaKernel("u32[], i32", "function(y, n) while true do y[0] = y[0] + 1 if y[0] == u32(n * n) then return end end end"),
	} {
		rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
			for _, n := range []int{200, 300} {
				y := words(d, 1, 0)
				rig.Check(must(d.Stream()).Launch(ctx, k, runtime.Grid(1).Block(1), y, n))
				if err := d.Sync(ctx); err != nil && n*n > 65535 && d.Info().Kind == "software" && d.Info().Backend == "vulkan" {
					rig.Refused(t, err, runtime.ErrKernelFault, "cut a loop short", "65,535")
					continue
				} else if err != nil {
					t.Fatal(err)
				}
				rig.Expect(t, y, uint32(n*n))
			}
		})
	}
}

func TestDeepBranchesAreRightOrRefused(t *testing.T) {
	for _, form := range []struct{ each, join, end string }{
		{"if i == %d then y[i] = 1 ", "else", "end"},
		{"if i == %d then y[i] = 1 return end ", "", ""},
	} {
		for _, n := range []int{60, 100} {
			cases := make([]string, n)
			for i := range cases {
				cases[i] = fmt.Sprintf(form.each, i)
			}
			k := luaKernel("u32[]", "function(y) local i = global_id() "+strings.Join(cases, form.join)+form.end+" end")
			rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
				y := words(d, 128, 0)
				err := must(d.Stream()).Launch(ctx, k, runtime.Threads(128).Block(128), y)
				if n > 80 && strings.Contains(d.Info().Model, "llvmpipe") {
					rig.Refused(t, err, runtime.ErrUnsupported, "branches that nest", "at most 76")
					return
				}
				rig.Check(err)
				rig.Expect(t, y, append(slices.Repeat([]uint32{1}, n), make([]uint32, 128-n)...)...)
			})
		}
	}
}

func TestALoopThatWaitsForAValueEndsInAGroupOfAnyShape(t *testing.T) {
	k := luaKernel("u32[]", `function(y)
	  local i = local_id(1) * group_size(0) + local_id(0)
	  repeat y[i] = y[i] + 1 until y[i] == 50
	  for _ = 1, y[i] do y[i] = y[i] + 1 end
	end`)
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		for _, block := range [][]int{{1, 1}, {12, 1}, {1, 5}, {3, 3}} {
			y := words(d, block[0]*block[1], 0)
			rig.Check(must(d.Stream()).Launch(ctx, k, runtime.Grid(1).Block(block...), y))
			rig.Expect(t, y, slices.Repeat([]uint32{100}, block[0]*block[1])...)
		}
	})
}

func TestACopyAfterAKernelThatIsNotStopped(t *testing.T) {
	eachStoppable(t, func(s *stoppable) {
		const size = 9000
		source := make([]uint8, size)
		for i := range source {
			source[i] = uint8(i%251 + 1)
		}
		from := must(runtime.Upload(ctx, s.dev, source))
		for i := range 4 * 4 * 4 {
			at, start, count := i%4, 4+i/4%4, []int{1, 2, 4095, 8190}[i/16]
			to := must(s.dev.NewBuffer(ctx, runtime.U8, size))
			rig.Check(s.stream.Launch(ctx, slowKernels[0], runtime.Grid(1), must(from.View(0, []int{size / 4}, runtime.U32)), s.done, 1))
			rig.Check(s.stream.Copy(ctx, must(to.View(at, []int{count}, 0)), must(from.View(start, []int{count}, 0))))
			rig.Expect(s.T, to, slices.Concat(make([]uint8, at), source[start:start+count], make([]uint8, size-at-count))...)
		}
	})
}

func TestInterruptStopsOnlyItsOwnRunsOfAGraph(t *testing.T) {
	eachStoppable(t, func(s *stoppable) {
		d, g := s.dev, must(s.dev.NewGraph("slow"))
		y, kept, turns := must(g.Input("y", runtime.U32, 40)), must(g.Input("kept", runtime.U32, 40)), must(g.Scalar("turns", runtime.I32))
		groups := must(g.Dim("groups", s.groups))
		rig.Check(g.Launch(ctx, slowKernels[0], runtime.Grid(1).Along(0, groups), y, s.done, turns))
		rig.Check(g.Copy(kept, y))
		must(g.MarkOutput("sum", must(g.Op(ctx, "add", y, y))[0]))
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		run := func(on *runtime.Stream, groups, turns int) (kept, sum *runtime.Buffer) {
			kept = words(on.Device(), 40, 1)
			return kept, must(on.Run(ctx, g, map[string]any{"y": words(on.Device(), 40, 7), "kept": kept, "turns": turns, "groups": groups}))["sum"]
		}
		whole := func(kept, sum *runtime.Buffer) {
			s.Helper()
			s.holds(kept, 7)
			s.holds(sum, 14)
		}
		whole(run(s.stream, 1, 1))
		after := words(d, 40, 2)

		stopped, sum := run(s.stream, s.groups, s.turns)
		rig.Check(s.stream.Copy(ctx, after, sum))
		theirKept, theirSum := run(newStream(d.Session(nil)), 1, 20_000)
		again, _ := run(s.stream, 1, 1)
		s.stop()
		s.holds(stopped, 1)
		s.holds(after, 2)
		s.holds(again, 1)
		s.spoilt(sum)
		whole(theirKept, theirSum)
		whole(run(s.stream, 1, 20_000))
	})
}

func TestAGraphAfterAStoppedKernelTakesNoEffect(t *testing.T) {
	eachStoppable(t, func(s *stoppable) {
		g, out := must(s.dev.NewGraph("copy")), words(s.dev, 40, 1)
		rig.Check(g.Copy(out, s.y))
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		must(s.stream.Run(ctx, g, nil))
		rig.Check(out.Fill(ctx, 1))
		s.launch(slowKernels[0])
		must(s.stream.Run(ctx, g, nil))
		s.stop()
		s.holds(out, 1)
		must(s.stream.Run(ctx, g, nil))
		s.holds(out, 7)
	})
}

func TestANativeResultOfAStoppedKernelCannotBeRead(t *testing.T) {
	native := must(runtime.NewKernel(runtime.KernelSpec{
		Block: []int{40},
		CUDA:  `extern "C" __global__ void twice(unsigned *y, const unsigned *x) { y[threadIdx.x] = 2 * x[threadIdx.x]; }`,
		GLSL: `#version 450
		  layout(local_size_x = 40) in;
		  layout(binding = 0) buffer Y { uint y[]; };
		  layout(binding = 1) readonly buffer X { uint x[]; };
		  void main() { y[gl_LocalInvocationID.x] = 2 * x[gl_LocalInvocationID.x]; }`,
	}))
	eachStoppable(t, func(s *stoppable) {
		d := s.dev
		if err := native.Compile(ctx, d); err != nil {
			s.Skip(err)
		}
		twice := func(x *runtime.Buffer) *runtime.Buffer {
			y := words(d, 40, 0)
			rig.Check(s.stream.Launch(ctx, native, runtime.Grid(1), y, x))
			return y
		}
		early := words(d, 40, 3)
		rig.Check(s.stream.Launch(ctx, slowKernels[0], runtime.Grid(1), early, s.done, 1))
		before := twice(early)
		s.launch(slowKernels[0])
		unrelated, first := twice(words(d, 40, 4)), twice(s.y)
		second := twice(first)
		s.stop()
		s.holds(before, 6)
		s.holds(unrelated, 8)
		s.spoilt(first)
		s.spoilt(second)
		rig.Check(s.stream.Launch(ctx, native, runtime.Grid(1), first, early))
		s.holds(first, 6)
	})
}
