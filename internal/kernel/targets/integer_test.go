package targets

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

func integerTrials() (all []trial) {
	for _, t := range numberTypes[:4] {
		all = append(all, integerTrial(t))
	}
	return append(all, longDivisionTrial())
}

// longDivisionTrial has operands of every length, and dividends on and just below a multiple.
func longDivisionTrial() trial {
	const results = 4
	k := lua("long_division", "u64[], const u64[], const u64[]", `function(out, xs, ys)
		local i = global_id()
		if i >= #xs then return end
		local x = xs[i]
		out[4*i], out[4*i + 1], out[4*i + 2], out[4*i + 3] = idiv(x, ys[i]), idiv(x, 7), x % 1000000007, idiv(x, 3 * 2^62)
	end`, tableBlock)
	return trial{k, func(r *runner) {
		var xs, ys buffer
		random := rand.New(rand.NewPCG(1, 2))
		for i := range 64 * 64 * 4 {
			x, y := random.Uint64()>>(i%64), max(random.Uint64()>>(i/64%64), 1)
			if i >= 64*64*3 {
				x, y = math.MaxUint64-uint64(i%64), 1<<(i/64%64)+uint64(i%3)*uint64(min(i/64%64, 1))
			}
			xs, ys = append(xs, x, x-x%y, x-x%y-1), append(ys, y, y, y)
		}
		out := make(buffer, results*len(xs))
		r.run(len(xs)/tableBlock+1, out, xs, ys)
		r.expect("quotients", out, func(at int) uint64 {
			x := xs[at/results]
			return [results]uint64{x / ys[at/results], x / 7, x % 1000000007, x / (3 << 62)}[at%results]
		})
	}}
}

// integerTrial holds the primitives of integers to arithmetic without bounds.
func integerTrial(t kernel.Type) trial {
	const results = 6
	k := lua("integers_"+t.String(), fmt.Sprintf("%s[], const %[1]s[], const %[1]s[]", t), `function(out, xs, ys)
		local i = global_id()
		if i >= #xs then return end
		local x, y = xs[i], ys[i]
		out[6*i], out[6*i + 1], out[6*i + 2] = bit.popcount(x), bit.clz(x), bit.ctz(x)
		out[6*i + 3], out[6*i + 4], out[6*i + 5] = mulhi(x, y), bit.rol(x, y), dot4(u32(x), i32(y), i)
	end`, tableBlock)
	return trial{k, func(r *runner) {
		xs, ys := pairs(append(edgeValues(t), kernel.ConstBits(t, 0x80ff7f0180808080).Bits))
		out, width := make(buffer, results*len(xs)), t.Width()
		r.run(len(xs)/tableBlock+1, out, xs, ys)
		value := func(v uint64) *big.Int {
			if t.IsSigned() {
				return big.NewInt(kernel.ConstBits(t, v).Int())
			}
			return new(big.Int).SetUint64(v)
		}
		for i := range out {
			out[i] = kernel.ConstBits(t, out[i]).Bits
		}
		r.expect("popcount, clz, ctz, mulhi, rol, dot4", out, func(at int) uint64 {
			x, y := kernel.ConstBits(t, xs[at/results]).Bits, kernel.ConstBits(t, ys[at/results]).Bits
			top, by, dot := new(big.Int).Mul(value(x), value(y)), int(y%uint64(width)), int64(at/results)
			top.Rsh(top, uint(width)).And(top, new(big.Int).SetUint64(1<<64-1))
			for shift := 0; shift < 32; shift += 8 {
				dot += int64(int8(x>>shift)) * int64(int8(y>>shift))
			}
			return kernel.ConstBits(t, [results]uint64{
				uint64(bits.OnesCount64(x)), uint64(width - bits.Len64(x)), uint64(min(bits.TrailingZeros64(x), width)),
				top.Uint64(), x<<by | x>>(width-by), uint64(dot),
			}[at%results]).Bits
		})
	}}
}
