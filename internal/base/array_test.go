package base

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"testing"
)

// counting formats the I64 array 0, 1, 2, ..., and counts the elements that it reads.
func counting(shape ...int) (text string, read int) {
	text, _ = FormatArray(I64, shape, func(offset int, dst []byte) error {
		for i := range len(dst) / 8 {
			binary.LittleEndian.PutUint64(dst[8*i:], uint64(offset+i))
			read++
		}
		return nil
	})
	return text, read
}

func TestFormatArray(t *testing.T) {
	for _, c := range []struct {
		shape []int
		read  int
		want  string
	}{
		{nil, 1, "0"},
		{[]int{1 << 30, 0}, 0, "[]"},
		{[]int{2, 2, 3}, 12, "[[[ 0,  1,  2],\n  [ 3,  4,  5]],\n\n [[ 6,  7,  8],\n  [ 9, 10, 11]]]"},
		{[]int{20}, 20, "[ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16, 17,\n 18, 19]"},
		{[]int{1001}, 6, "[   0,    1,    2, ...,  998,  999, 1000]"},
		{[]int{2, 1000}, 12, "[[   0,    1,    2, ...,  997,  998,  999],\n [1000, 1001, 1002, ..., 1997, 1998, 1999]]"},
		{[]int{2000, 1}, 6, "[[   0],\n [   1],\n [   2],\n ...,\n [1997],\n [1998],\n [1999]]"},
	} {
		if got, read := counting(c.shape...); got != c.want || read != c.read {
			t.Errorf("%v: read %d elements for\n%s\nwant %d for\n%s", c.shape, read, got, c.read, c.want)
		}
	}
	if got, read := counting(1000); read != 1000 || strings.Contains(got, "...") {
		t.Errorf("1000 elements: read %d", read)
	}
	if got, read := counting(5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5); read > mostShown || !strings.HasSuffix(got, "\n ...]") {
		t.Errorf("many short axes: read %d", read)
	}
	if _, err := FormatArray(U8, []int{1}, func(int, []byte) error { return Timeout }); !errors.Is(err, Timeout) {
		t.Errorf("got %v, want the reader's error", err)
	}
}

func TestFormatElement(t *testing.T) {
	element := make([]byte, 8)
	for _, c := range []struct {
		t    DType
		v    float64
		want string
	}{
		{F32, 0.1, "0.1"}, {F16, 0.1, "0.1"}, {BF16, math.Pi, "3.14"}, {F8E4M3, 0.3, "0.3"}, {F32, 1.0 / 3, "0.33333334"}, {F64, 1.0 / 3, "0.333333333"},
		{F16, 65504, "65504"}, {F32, 1234567.5, "1234567.5"}, {F32, 1e15, "1e+15"}, {F32, 1e-7, "1e-07"}, {F32, math.MaxFloat32, "3.4028235e+38"},
		{F32, math.NaN(), "nan"}, {F16, math.Inf(-1), "-inf"}, {F32, math.Copysign(0, -1), "-0"}, {I8, -5, "-5"}, {Bool, 1, "1"},
	} {
		if err := PutFloat(c.t, element, c.v); err != nil || FormatElement(c.t, element) != c.want {
			t.Errorf("%s %v: got %s, %v, want %s", c.t, c.v, FormatElement(c.t, element), err, c.want)
		}
	}
	if PutBits(U64, element, math.MaxUint64); FormatElement(U64, element) != "18446744073709551615" {
		t.Errorf("got %s", FormatElement(U64, element))
	}
}
