package cpu

import (
	"testing"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/driver"
)

const (
	benchLength = 1 << 18
	benchSize   = 128 // of a square matrix or picture
)

// versus times a launch, and a Lua chunk's function that does the same work in
// plain loops. Run it with -cpu 1 to compare one core with one core.
func versus(b *testing.B, prepare func(r *rig) *driver.Command, chunk string) {
	b.Run("cpu", func(b *testing.B) {
		r := newRig(b, false)
		c := prepare(r)
		r.sync()
		for b.Loop() {
			r.submit(c)
			r.sync()
		}
	})
	b.Run("gopher-lua", func(b *testing.B) {
		L := lua.NewState()
		defer L.Close()
		L.SetGlobal("length", lua.LNumber(benchLength))
		L.SetGlobal("size", lua.LNumber(benchSize))
		if err := L.DoString(`function list(n) local t = {} for i = 1, n do t[i] = i * 7 % 11 - 5.5 end return t end ` + chunk); err != nil {
			b.Fatal(err)
		}
		work := L.Get(-1)
		for b.Loop() {
			L.Push(work)
			L.Call(0, 0)
		}
	})
}

func benchData(r *rig, n int) driver.Range { return upload(r, series(n, smallWhole)) }

func BenchmarkAxpy(b *testing.B) {
	versus(b, func(r *rig) *driver.Command {
		return r.command(r.compile(axpySignature, axpy, 256), [3]uint32{benchLength / 256, 1, 1}, benchData(r, benchLength), benchData(r, benchLength), 2)
	}, `local y, x = list(length), list(length)
	return function()
		local y, x, a = y, x, 2
		for i = 1, #y do y[i] = y[i] + a * x[i] end
	end`)
}

func benchmarkSum(b *testing.B, text string, groups uint32) {
	versus(b, func(r *rig) *driver.Command {
		return r.command(r.compile(sumSignature, text, 256), [3]uint32{groups, 1, 1}, zeros[float32](r, 1), benchData(r, benchLength))
	}, `local x = list(length)
	return function()
		local x, sum = x, 0
		for i = 1, #x do sum = sum + x[i] end
		return sum
	end`)
}

func BenchmarkGroupSum(b *testing.B) { benchmarkSum(b, groupSum, benchLength/256) }

func BenchmarkTreeSum(b *testing.B) { benchmarkSum(b, treeSum, 32) }

func BenchmarkMatmul(b *testing.B) {
	const n = benchSize
	versus(b, func(r *rig) *driver.Command {
		return r.command(r.compile(matmulSignature, matmul, 16, 16), square(n), benchData(r, n*n), benchData(r, n*n), benchData(r, n*n), n)
	}, `local a, b, c = list(size * size), list(size * size), list(size * size)
	return function()
		local a, b, c, n = a, b, c, size
		for row = 0, n - 1 do
			for column = 1, n do
				local sum = 0
				for k = 0, n - 1 do sum = sum + a[row * n + k + 1] * b[k * n + column] end
				c[row * n + column] = sum
			end
		end
	end`)
}

func BenchmarkMandelbrot(b *testing.B) {
	const n = benchSize
	versus(b, func(r *rig) *driver.Command {
		return r.command(r.compile(mandelbrotSignature, mandelbrot, 16, 16), square(n), zeros[int32](r, n*n), n)
	}, `local out = list(size * size)
	return function()
		local out, size = out, size
		for row = 0, size - 1 do
			for column = 0, size - 1 do
				local cx, cy, x, y, n = column / size * 3 - 2, row / size * 3 - 1.5, 0, 0, 0
				while n < 200 and x * x + y * y <= 4 do
					local next = x * x - y * y + cx
					y = 2 * x * y + cy
					x, n = next, n + 1
				end
				out[row * size + column + 1] = n
			end
		end
	end`)
}

func BenchmarkLaunch(b *testing.B) {
	for name, between := range map[string]int{"and sync": 1, "queued": 1000} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, false)
			c := r.command(r.compile(axpySignature, axpy, 256), [3]uint32{4, 1, 1}, benchData(r, 1024), benchData(r, 1024), 2)
			b.ReportAllocs()
			for i := 1; b.Loop(); i++ {
				if r.submit(c); i%between == 0 {
					r.sync()
				}
			}
		})
	}
}
