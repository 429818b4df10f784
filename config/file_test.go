package config

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/BurntSushi/toml"
)

func loadText(t *testing.T, text string) (Config, error) {
	path := filepath.Join(t.TempDir(), "mes réglages.TOML")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestSampleFiles(t *testing.T) {
	want := map[string]func(*Config){
		"single-gpu.toml": func(c *Config) { c.RequireGPU, c.VisibleDevices, c.MemoryFraction = true, "0", 0.5 },
		"shared-card.toml": func(c *Config) {
			c.Backend, c.VisibleDevices, c.Preallocate = "cuda", "0", true
			c.VirtualDevices = []VirtualDevice{
				{MemoryLimit: 2 << 30, ComputeFraction: 0.25, Priority: -1},
				{MemoryLimit: 4 << 30, ComputeFraction: 0.75},
			}
		},
		"mixed-backends.toml": func(c *Config) {
			c.Backend = "cuda"
			c.VirtualDevices = []VirtualDevice{{Backend: "cuda"}, {Backend: "vulkan"}, {Backend: "cpu", MemoryLimit: 1 << 30}}
		},
		"ci-lavapipe.toml": func(c *Config) {
			c.Backend, c.VirtualPerPhysical, c.Vulkan = "vulkan", 2, Vulkan{"auto", "always", true}
		},
	}
	if files, _ := filepath.Glob("*.toml"); len(files) != len(want) {
		t.Errorf("got the samples %v, want the %d that this test knows", files, len(want))
	}
	for file, change := range want {
		got, err := Load(file)
		wantConfig(t, got, err, with(change))
	}
}

func TestAFileOfAnotherVersionIsRefusedBeforeItsKeys(t *testing.T) {
	got, err := loadText(t, "version = 1\nbackend = 'cpu'")
	wantConfig(t, got, err, with(func(c *Config) { c.Backend = "cpu" }))
	for _, version := range []string{"2", "'1'", "[1]", "{a = 1}"} {
		_, err := loadText(t, "a_later_key = true\nversion = "+version)
		if err == nil || !strings.Contains(err.Error(), ":2: version: got") || !strings.Contains(err.Error(), "a later gorun") {
			t.Errorf("version = %s: got %v", version, err)
		}
	}
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "# café\nbackend = \"cuda\"\nvisible_devices = [2, 0]\n[[virtual_devices]]\nmemory_limit = \"2GiB\"\n"
	want := with(func(c *Config) {
		c.Backend, c.VisibleDevices, c.VirtualDevices = "cuda", "2,0", []VirtualDevice{{MemoryLimit: 2 << 30}}
	})
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for _, text := range []string{
		clean, crlf, strings.ReplaceAll(clean, "\n", "\r"), "\ufeff" + crlf, strings.TrimSpace(clean), "#!/usr/bin/env gorun\n" + clean,
		asUTF16(crlf, binary.LittleEndian), asUTF16(clean, binary.BigEndian),
		"backend = ' CUDA '\nvisible_devices = ' 2 , 0 '\nvirtual_devices = [{memory_limit = '2 gib'}]",
		"# [[[[[[[[[[[[ isn't a .......... bracket\n" + clean,
	} {
		got, err := loadText(t, text)
		wantConfig(t, got, err, want)
	}
	got, err := loadText(t, "")
	wantConfig(t, got, err, Default())
}

func TestErrorsNameTheFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n\nbackend = cuda\n":                                    `:3: expected value`,
		"\nbackend = “cpu”":                                       ":2: expected value but found '“'",
		"backend = '''cpu\n":                                      ":1: unexpected EOF",
		"\n[vulkan\nmode = 'auto'\n":                              ":2: expected '.' or ']'",
		"backend =\u00a0'cpu'":                                    `:1: expected value but found '\u00a0'`,
		"sanitize = true\nsanitize = false\n":                     `:2: Key 'sanitize' has already been defined`,
		"# mode\n\nbakend = 'cpu'\nsanitize = true\n":             `:3: unknown key "bakend"; did you mean "backend"?`,
		"sanitize = true\r\ncpu_devices = 1.5":                    `:2: cpu_devices: got 1.5`,
		"backend = '''\ncpu\n'''\ncpu_devices = 2020-01-01\n\n":   `:4: cpu_devices: got a date or time`,
		"[vulkan]\nmode = 'auto'\nbackend = 'cpu'\n":              `:3: vulkan: unknown key "backend"`,
		"vulkan.mode = 'auto'\nvulkan.staging = 1\n# end\n":       `:2: vulkan: staging: got 1`,
		"visible_devices = [\n0, # ]\n'x',\n2,\n]\n":              `:3: visible_devices: got the entry "x"`,
		"virtual_per_physical = 2\n\nmemory_fraction = 0.5\n\n":   `:3: virtual_per_physical and memory_fraction exclude`,
		"virtual_devices = [\n{},\n{priority = 'a'},\n{},\n]\n":   `:3: virtual_devices: device 1: priority: got "a"`,
		"virtual_devices = [{\npriority = 1,\nbackend = 2,\n}]\n": `:3: virtual_devices: device 0: backend: got 2`,

		"[[virtual_devices]]\n[[virtual_devices]]\n\n[virtual_devices.priority]\n":       `:4: virtual_devices: device 1: priority: got a table`,
		"visible_devices = [\n0,\ntrue,\n]\n":                                            `:3: visible_devices: got the entry "true"`,
		"[[virtual_devices]]\nmemory_limit = 0\n[[virtual_devices]]\nmemory_limit = 1\n": `:2: virtual_devices: device 0: memory_limit`,
		"[[virtual_devices]]\nmemory_limit = 1\n[[virtual_devices]]\nmemory_limit = 0\n": `:4: virtual_devices: device 1: memory_limit`,
	} {
		_, err := loadText(t, text)
		wantRefusal(t, err, "mes réglages.TOML"+want)
	}
}

func TestLimits(t *testing.T) {
	const many = 50_000
	for text, want := range map[string]string{
		strings.Repeat("#", maxFileSize+1):                "larger than the limit of 256 KiB",
		"\na = " + strings.Repeat("[", many):              ":2: got brackets or dotted keys nested past the limit of 8",
		"a = " + strings.Repeat("{a=", many):              "past the limit of 8",
		strings.Repeat("a.", many) + "a = 1":              "past the limit of 8",
		"[" + strings.Repeat(`"a".`, many) + "a]":         "past the limit of 8",
		`a = ["""x"""", ` + strings.Repeat("[", many):     "past the limit of 8",
		`a = ['\', "\"", ` + strings.Repeat("[", many):    "past the limit of 8",
		"'" + strings.Repeat("a", many) + "' = {a = 1}\n": "want at most 128",
		"[" + strings.Repeat("a", many) + "]":             "of 50000 bytes, want at most 128",
	} {
		_, err := loadText(t, text)
		wantRefusal(t, err, want)
	}

	device := "[[virtual_devices]]\nplatform_id = 0\nmemory_limit = \"512MiB\"\npriority = -1\ncompute_fraction = 0.0005\nbackend = \"vulkan\"\n"
	if got, err := loadText(t, strings.Repeat(device, maxVirtualDevices)); err != nil || len(got.VirtualDevices) != maxVirtualDevices {
		t.Errorf("the most devices with every key: got %d, %v", len(got.VirtualDevices), err)
	}
}

func TestUnreadableFiles(t *testing.T) {
	dir := t.TempDir()
	_, err := Load(dir)
	wantRefusal(t, err, "cannot read the configuration "+dir)
	_, err = Load(filepath.Join(dir, "gorun.toml"))
	wantRefusal(t, err, "gorun.toml")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
}

func FuzzTOML(f *testing.F) {
	f.Add("backend = 'cpu' # [\nvisible_devices = [\n0,\n\"GPU-1\"]\n[vulkan]\nmode = \"\"\"\nauto\"\"\"\n")
	f.Add("virtual_devices = [\n{memory_limit = '1k', priority = -1},\n{\ncompute_fraction = 0.5}]\n")
	f.Add("[[virtual_devices]]\nplatform_id = 1\n[a.'b'.\"\\\"\"]\nc = 1979-05-27T07:32:00.5Z\n")
	f.Fuzz(func(t *testing.T, text string) {
		cfg, line, err := fromTOML(text)
		if err != nil && (line < 1 || line > strings.Count(text, "\n")+1) {
			t.Fatalf("got the line %d for %v", line, err)
		}
		if err := cfg.Validate(); err != nil {
			t.Fatalf("a loaded configuration is invalid: %v", err)
		}
		if err != nil {
			return
		}
		// The scanner must see strings and brackets just as the parser does.
		cuts, _ := scan(text)
		for _, c := range cuts {
			if _, err := toml.Decode(text[:c.offset]+c.closers, new(table)); err != nil {
				t.Fatalf("cut after line %d: %v", c.line, err)
			}
		}
	})
}
