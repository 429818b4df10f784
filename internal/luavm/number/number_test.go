package number

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestPowersOfTenAreTheLiterals(t *testing.T) {
	for exponent := -307; exponent <= 308; exponent++ {
		want, _ := strconv.ParseFloat("1e"+strconv.Itoa(exponent), 64)
		// 10^23 lies exactly between two floats.
		if got := Pow(10, float64(exponent)); got != want && exponent != 23 {
			t.Errorf("10^%d is %g", exponent, got)
		}
		if got := Log10(want); got != float64(exponent) {
			t.Errorf("log10(%g) is %v", want, got)
		}
	}
}

// A quarter power is two square roots, which package big can take to any precision.
func TestPowIsRoundedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		x, quarters := math.Ldexp(1+random.Float64(), random.IntN(20)-10), random.IntN(200)
		root := new(big.Float).SetPrec(300).SetFloat64(x)
		root.Sqrt(root).Sqrt(root)
		exact := new(big.Float).SetPrec(300).SetInt64(1)
		for range quarters {
			exact.Mul(exact, root)
		}
		want, _ := exact.Float64()
		if got := Pow(x, float64(quarters)/4); got != want {
			t.Errorf("%v^(%d/4) is %v, want %v", x, quarters, got, want)
		}
	}
}
