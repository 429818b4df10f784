package fileio_test

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/rig"
)

func TestReadAtMost(t *testing.T) {
	const limit = 3 << 12
	for _, mode := range []fs.FileMode{0, fs.ModeNamedPipe} {
		for _, size := range []int{0, 1, 1 << 12, 1<<12 + 1, limit - 1, limit, limit + 1} {
			text := strings.Repeat("0123456", size)[:size]
			f, _ := fstest.MapFS{"f": {Data: []byte(text), Mode: mode}}.Open("f")
			if data, err := fileio.ReadAtMost(f, limit); size > limit {
				rig.Refused(t, err, base.InvalidArgument, "larger than the limit of 12 KiB")
			} else if string(data) != text || err != nil {
				t.Errorf("%d bytes in mode %v: got %d bytes, %v", size, mode, len(data), err)
			}
		}
	}
	f, _ := fstest.MapFS{"f": {}}.Open("f")
	if _, err := fileio.ReadAtMost(failing{f}, limit); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("got %v, want the file's error", err)
	}
}

type failing struct{ fs.File }

func (failing) Read([]byte) (int, error) { return 0, iotest.ErrTimeout }

func TestDecodeText(t *testing.T) {
	for data, want := range map[string]string{
		"": "", "\ufeff": "", "\ufeff\ufeffa": "a", "a\ufeff": "a\ufeff", "caf\xe9": "caf\xe9",
		"a\r\nb\rc\n\r\r\nd\r":                  "a\nb\nc\n\n\nd\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00":          "é\n",
		"\xfe\xff\xd8\x3d\xde\x00\x00a":         "😀a",
		"\xfe\xff\xd8\x3d\x00a\xde\x00\xd8\x3d": "\ufffda\ufffd\ufffd",
	} {
		if got, err := fileio.DecodeText([]byte(data)); string(got) != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", data, got, err, want)
		}
	}
	for data, want := range map[string]string{
		"\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32", "\x00\x00\xfe\xff": "UTF-32",
		"a\x00b\x00": "no byte-order mark", "\x00a\x00b": "no byte-order mark", "a\x00\x00\x00": "no byte-order mark",
	} {
		_, err := fileio.DecodeText([]byte(data))
		rig.Refused(t, err, base.InvalidArgument, want)
	}
}

func TestOpenAnyCase(t *testing.T) {
	files := fstest.MapFS{"a.lua": {}, "a.LUA": {}, "b.LUA": {}, "c.Lua": {}, "D.lua": {}}
	for path, want := range map[string]string{"a.lua": "a.lua", "b.lua": "b.LUA", "c.lua": "c.Lua"} {
		if f, name, err := fileio.OpenAnyCase(path, files.Open); f == nil || name != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", path, name, err, want)
		}
	}
	for _, path := range []string{"d.lua", "a", "a."} {
		if _, name, err := fileio.OpenAnyCase(path, files.Open); name != path || !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %s, %v; want no file", path, name, err)
		}
	}
}

// Go calls a file of OneDrive's irregular, as it does most with a reparse point.
func TestOpenRegularTakesAFileOfTheCloud(t *testing.T) {
	files := fstest.MapFS{"cloud": {Mode: fs.ModeIrregular}, "junction": {Mode: fs.ModeIrregular | fs.ModeDir}, "pipe": {Mode: fs.ModeNamedPipe}}
	for name := range files {
		if _, _, err := fileio.OpenRegular(files, name); (err == nil) != (name == "cloud") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
