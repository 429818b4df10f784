package signature

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
)

func sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func wantError(t *testing.T, err error, kind base.Kind, part string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %s with %q", err, kind, part)
	}
}

func reflectSample(t *testing.T, name, entry string, constants map[string]any) *Kernel {
	t.Helper()
	m, err := ReadSPIRV(sample(t, name))
	if err != nil {
		t.Fatal(err)
	}
	k, _, err := m.Reflect(entry, constants, [3]int{})
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestSPIRVCutAnywhere(t *testing.T) {
	for _, name := range []string{"rich.spv", "two.spv"} {
		code := sample(t, name)
		for n := range len(code) {
			if _, err := ReadSPIRV(code[:n]); !errors.Is(err, base.Compile) {
				t.Fatalf("%s cut to %d of %d bytes: got %v", name, n, len(code), err)
			}
		}
	}
}

func TestSPIRVBigEndian(t *testing.T) {
	code := sample(t, "rich.spv")
	swapped := slices.Clone(code)
	for word := range slices.Chunk(swapped, 4) {
		slices.Reverse(word)
	}
	if m, err := ReadSPIRV(swapped); err != nil || !bytes.Equal(m.Code, code) {
		t.Errorf("got %v, or code that is not little-endian", err)
	}
}

func TestSPIRVDamage(t *testing.T) {
	const opLoad, opReturn = 61, 253
	for _, c := range []struct {
		op      uint32 // the first instruction with it is changed; 0 for the header
		word    int
		value   uint32
		kind    base.Kind
		message string
	}{
		{0, 1, 0x20000, base.Compile, "header is damaged"},
		{0, 3, 1 << 31, base.Compile, "header is damaged"},
		{0, 3, 5, base.Compile, "want a new one from 1 to 4"},
		{opLoad, 0, opLoad, base.Compile, "has 0 words"},
		{opLoad, 0, 2<<16 | opLoad, base.Compile, "wrong number of operands"},
		{opLoad, 0, 4<<16 | 0xfff0, base.Unsupported, "unknown opcode"},
		{opLoad, 2, 1, base.Compile, "defines the id 1"},
		{opLoad, 3, 999, base.Compile, "the id 999 is used and never defined"},
		{opReturn, 0, 1 << 16, base.Compile, "out of place"},
		{opEntryPoint, 1, 4, base.Compile, "no compute entry point"},
		{opEntryPoint, 2, 1, base.Compile, "has no function"},
	} {
		code, at := sample(t, "rich.spv"), 0
		if c.op != 0 {
			for at = 4 * headerWords; uint32(binary.LittleEndian.Uint16(code[at:])) != c.op; {
				at += 4 * int(binary.LittleEndian.Uint16(code[at+2:]))
			}
		}
		binary.LittleEndian.PutUint32(code[at+4*c.word:], c.value)
		_, err := ReadSPIRV(code)
		wantError(t, err, c.kind, c.message)
	}
}

func TestSPIRVEntryPoints(t *testing.T) {
	for entry, want := range map[string]string{"first": "const f32[], i32[] [4 2 1]", "second": "i32[], i32[] [16 1 1]"} {
		k := reflectSample(t, "two.spv", entry, nil)
		if got := fmt.Sprint(list(k.Params), " ", k.Block); got != want {
			t.Errorf("%s: got %s, want %s", entry, got, want)
		}
	}
}

func TestSpecConstantOperations(t *testing.T) {
	for _, c := range [][2]int64{{7, 5}, {2, 6}, {13, 0}} {
		n, u := c[0], c[1]
		want := []int64{(n+3)*2 - n/2, (-n%4+4)%4 + n<<2 + (-n)>>1, (u | 8 ^ 1) + ^u&3 + u/2 + u%3, n}
		if u >= 6 {
			want[3] = 3
		}
		k := reflectSample(t, "rich.spv", "main", map[string]any{"N": n, "U": u})
		for i, length := range want {
			if got := k.Params[i].MinBytes; got != 4*length {
				t.Errorf("N = %d, U = %d: %s has %d bytes, want %d", n, u, k.Params[i].Name, got, 4*length)
			}
		}
	}
}

// checkKernel holds what the runtime relies on: each value lies in the argument
// block, and can be encoded there.
func checkKernel(t *testing.T, k *Kernel) {
	t.Helper()
	if k.ArgBytes < 0 || k.ArgBytes > 2*maxArgBytes || k.Shared < 0 || k.MaxThreads < 0 || !within(k.Params, 0, k.ArgBytes) {
		t.Fatalf("got %+v", k)
	}
	args := make([]byte, k.ArgBytes)
	for _, p := range k.Params {
		for _, leaf := range p.leaves(nil) {
			if leaf.Kind != Scalar && leaf.Kind != Bool {
				continue
			}
			if err := leaf.Encode(args, 1); err != nil || leaf.Size != leaf.Type.Size() {
				t.Fatalf("%+v: %v", leaf, err)
			}
		}
	}
}

func checkKind(t *testing.T, err error) {
	t.Helper()
	if base.KindOf(err) == "" {
		t.Fatalf("%v has no kind", err)
	}
}

func checkSPIRV(t *testing.T, code []byte, constant int64) {
	m, err := ReadSPIRV(code)
	if err != nil {
		checkKind(t, err)
		return
	}
	for _, constants := range []map[string]any{nil, {"1": constant}} {
		if k, _, err := m.Reflect(m.Entries()[0], constants, [3]int{len(constants), len(constants), len(constants)}); err != nil {
			checkKind(t, err)
		} else {
			checkKernel(t, k)
		}
	}
}

func FuzzSPIRV(f *testing.F) {
	f.Add(sample(f, "rich.spv"), int64(9))
	f.Add(sample(f, "two.spv"), int64(-1))
	f.Fuzz(checkSPIRV)
}

// FuzzSPIRVOperands changes single words, which gets past the structural checks
// far more often than changes of length do.
func FuzzSPIRVOperands(f *testing.F) {
	f.Add([]byte{1, 40, 7, 1, 90, 255})
	rich := sample(f, "rich.spv")
	f.Fuzz(func(t *testing.T, changes []byte) {
		code := slices.Clone(rich)
		for ; len(changes) >= 3; changes = changes[3:] {
			at := int(binary.BigEndian.Uint16(changes)) % (len(code) / 4)
			binary.LittleEndian.PutUint32(code[4*at:], uint32(int8(changes[2])))
		}
		checkSPIRV(t, code, 3)
	})
}
