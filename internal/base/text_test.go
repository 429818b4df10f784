package base

import (
	"fmt"
	"strings"
	"testing"
)

func TestQuote(t *testing.T) {
	a := strings.Repeat("a", 119)
	for text, want := range map[string]string{
		"é\n\x1b\xff": `"é\n\x1b\xff"`,
		a + "b":       `"` + a + `b"`,
		a + "bc":      `"` + a + `b"...`,
		a + "é":       `"` + a + `"...`,

		strings.Repeat("\x80", 200): `"` + strings.Repeat(`\x80`, 117) + `"...`,
	} {
		if got := Quote(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"stop", "start", "size", "step"}
	for name, want := range map[string]string{
		"SIZE": "size true", "szie": "size true", "star": "start true", "stoop": "stop true", "stap": "step true", "sizable": "size false",
	} {
		if nearest, likely := Nearest(name, known); fmt.Sprint(nearest, " ", likely) != want {
			t.Errorf("%s: got %s %t, want %s", name, nearest, likely, want)
		}
	}
	if got, want := Unknown("key", "szie", known).Error(), `unknown key "szie"; did you mean "size"?`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	wantKind(t, Unknown("key", strings.Repeat("z", 1<<20), known), InvalidArgument, "Known: stop, start, size, step")
	wantKind(t, Unknown("input", "x", nil), InvalidArgument, `unknown input "x"; there are none`)
}

func TestParseDeviceList(t *testing.T) {
	for text, want := range map[string]string{" ": "[]", "2,0": "[2 0]", " 02 ,\tgpu-6F10-, Mig-A": "[2 GPU-6f10- MIG-a]"} {
		if refs, err := ParseDeviceList(text); fmt.Sprint(refs) != want || err != nil {
			t.Errorf("%q: got %v, %v; want %s", text, refs, err, want)
		}
	}
	for want, texts := range map[string][]string{
		"want a platform id": {"0,", ",", "-1", "+1", "1.0", "all", "GPU-", "GPU-xyz", "6f10", "99999999999999999999"},
		"want commas":        {"0 1", "0;1", "2, 0 1"},
		"twice":              {"1,01", "GPU-a,gpu-A"},
		"want at most 256":   {strings.Repeat("0,", MaxListedDevices)},
	} {
		for _, text := range texts {
			_, err := ParseDeviceList(text)
			wantKind(t, err, InvalidArgument, want)
		}
	}
}
