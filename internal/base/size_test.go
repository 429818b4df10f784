package base

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "010": 10, "08k": 8192, "7.": 7, "7.0": 7, "12 B": 12, "1 byte": 1, "3 Bytes": 3,
		"1k": 1 << 10, "1Ki": 1 << 10, "512MiB": 512 << 20, "2g": 2 << 30, "1T": 1 << 40, "8 PiB": MaxSize,
		"1kb": 1e3, "1 MB": 1e6, "1.5 GB": 1.5e9, "2tb": 2e12, "1PB": 1e15, "4.35 mb": 4_350_000,
		".5k": 512, "0.1k": 102, " 2\u00a0GIB\r\n": 2 << 30,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	for want, texts := range map[string][]string{
		`such as "512MiB"`: {"", " ", "k", ".", "-1", "+1", "1,5 GB", "1 024", "1e3", "0x10", "1/2k", "nan", "1 ib", "1 EiB", "1k b", strings.Repeat("9", 999)},
		"a whole number":   {"1.5", "0.5 bytes"},
		"at most 8 PiB":    {"9007199254740993", "8.01p", "99999999999999999999p"},
	} {
		for _, text := range texts {
			_, err := ParseSize(text)
			wantKind(t, err, InvalidArgument, want)
		}
	}
}

func TestFormatSize(t *testing.T) {
	for n, want := range map[int64]string{
		0: "0 bytes", 1023: "1023 bytes", 1024: "1 KiB", 10240: "10 KiB", 3 << 19: "1.5 MiB", 100 << 30: "100 GiB",
		1<<20 + 1<<18: "1.25 MiB", MaxSize: "8 PiB", math.MaxInt64: "8 EiB",
	} {
		if got := FormatSize(n); got != want {
			t.Errorf("%d: got %q, want %q", n, got, want)
		}
	}
}

func FuzzParseSize(f *testing.F) {
	for _, seed := range []string{"4096", "512MiB", "1.5 GB", "2g", ".5k", "8p", "1,5", "12 bytes"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := ParseSize(text)
		if err != nil {
			wantKind(t, err, InvalidArgument, "got the size")
			return
		}
		if exact, err := ParseSize(strconv.FormatInt(n, 10)); n < 0 || n > MaxSize || exact != n || err != nil {
			t.Fatalf("got %d, which reads back as %d, %v", n, exact, err)
		}
		if near, err := ParseSize(FormatSize(n)); err != nil || math.Abs(float64(near-n)) > 0.01*float64(n) {
			t.Fatalf("%d is written %q, which reads back as %d, %v", n, FormatSize(n), near, err)
		}
	})
}

func TestElements(t *testing.T) {
	for want, shapes := range map[int][][]int{
		0: {{0}, {3, 0, 5}}, 1: {nil, slices.Repeat([]int{1}, MaxRank)}, 24: {{2, 3, 4}}, 1 << 51: {{1 << 25, 1 << 26}},
	} {
		for _, shape := range shapes {
			if got, err := Elements(F32, shape); got != want || err != nil {
				t.Errorf("%v: got %d, %v; want %d", shape, got, err, want)
			}
		}
	}
	for want, shape := range map[string][]int{
		"[0, -1], want no negative size":    {0, -1},
		"33 axes, want at most 32":          make([]int, MaxRank+1),
		"[2251799813685249] of f32, want":   {1<<51 + 1},
		"[4294967296, 4294967296] of f32, ": {1 << 32, 1 << 32},
	} {
		_, err := Elements(F32, shape)
		wantKind(t, err, InvalidArgument, want)
	}
	_, err := Elements(NoType, nil)
	wantKind(t, err, InvalidArgument, "element type 0")
}

func TestAlignUp(t *testing.T) {
	for _, c := range [][3]int{{0, 256, 0}, {1, 256, 256}, {256, 256, 256}, {257, 256, 512}, {7, 1, 7}, {7, 3, 9}} {
		if got := AlignUp(c[0], c[1]); got != c[2] {
			t.Errorf("AlignUp(%d, %d) = %d, want %d", c[0], c[1], got, c[2])
		}
	}
}
