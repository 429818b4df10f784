package luavm

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/testenv"
)

var seeds = flag.Int("seeds", 300, "how many random programs to run")

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// reference returns what lua5.1 prints.
func reference(t *testing.T, script, input string) string {
	t.Helper()
	command := exec.Command(testenv.Tool(t, "lua5.1", "install Debian's lua5.1"), script)
	command.Stdin = strings.NewReader(input)
	var problem strings.Builder
	command.Stderr = &problem
	output, err := command.Output()
	if err != nil {
		t.Fatalf("lua5.1: %v\n%s", err, problem.String())
	}
	return string(output)
}

// ours returns what a state from open prints.
func ours(t *testing.T, open func(Options) *lua.LState, script, input string) string {
	t.Helper()
	var output strings.Builder
	L := open(Options{Stdout: &output, Stdin: strings.NewReader(input)})
	defer L.Close()
	if _, err := evaluateAs(L, script, readFile(t, script)); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

func mended(options Options) *lua.LState {
	L := lua.NewState(lua.Options{CallStackSize: maxFrames})
	Mend(L, options)
	return L
}

func compareLines(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	if len(gotLines) != len(wantLines) {
		t.Fatalf("got %d lines, want %d", len(gotLines), len(wantLines))
	}
	for i, line := range wantLines {
		if gotLines[i] != line {
			t.Errorf("line %d, after %s\n got %s\nwant %s", i+1, wantLines[max(i-1, 0)], gotLines[i], line)
		}
	}
}

var wording = regexp.MustCompile(`(?m)^(--> error "case:\d+:).*`)

// TestCases holds this package to the results in the files, and lua5.1 too.
func TestCases(t *testing.T) {
	const driver = "testdata/driver.lua"
	for _, name := range []string{"language", "errors", "library", "syntax", "dialect"} {
		cases := readFile(t, "testdata/"+name+".cases")
		t.Run(name, func(t *testing.T) { compareLines(t, ours(t, New, driver, cases), cases) })
		if name != "dialect" {
			t.Run(name+" in lua5.1", func(t *testing.T) {
				got, want := reference(t, driver, cases), cases
				if name == "syntax" {
					got, want = wording.ReplaceAllString(got, "$1"), wording.ReplaceAllString(want, "$1")
				}
				compareLines(t, got, want)
			})
		}
		if name == "errors" || name == "library" {
			t.Run(name+" in a host's state", func(t *testing.T) { compareLines(t, ours(t, mended, driver, cases), cases) })
		}
	}
}

func TestCasesThatLua51Lacks(t *testing.T) {
	for _, name := range []string{"pack", "json"} {
		cases := readFile(t, "testdata/"+name+".cases")
		t.Run(name, func(t *testing.T) { compareLines(t, ours(t, New, "testdata/driver.lua", cases), cases) })
		t.Run(name+" in a host's state", func(t *testing.T) { compareLines(t, ours(t, mended, "testdata/driver.lua", cases), cases) })
	}
}

// TestRandomTables runs a script that checks itself, in lua5.1 too.
func TestRandomTables(t *testing.T) {
	const script = "testdata/random_tables.lua"
	rounds := fmt.Sprint(*seeds / 6)
	want := reference(t, script, rounds)
	compareLines(t, ours(t, New, script, rounds), want)
	compareLines(t, ours(t, mended, script, fmt.Sprint(*seeds/30)), want)
}

func TestRandomLibraryCalls(t *testing.T) {
	const script = "testdata/random_library.lua"
	for seed := 1; seed <= 1+*seeds/1000; seed++ {
		compareLines(t, ours(t, New, script, fmt.Sprint(seed)), reference(t, script, fmt.Sprint(seed)))
	}
}

// TestRandomPrograms also has gopher-lua's loop start each program,
// as when a host sets a context and then calls L.PCall.
func TestRandomPrograms(t *testing.T) {
	var script strings.Builder
	programs := make([]string, *seeds)
	for seed := range programs {
		programs[seed] = generateProgram(uint64(seed))
		fmt.Fprintf(&script, "print(assert(loadstring[==[%s]==])())\n", programs[seed])
	}
	path := filepath.Join(t.TempDir(), "programs.lua")
	if err := os.WriteFile(path, []byte(script.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	want := strings.Split(reference(t, path, ""), "\n")
	L, host := New(Options{}), lua.NewState()
	Mend(host, Options{})
	for seed, program := range programs {
		if got, err := evaluateAs(L, "program", program); err != nil || got != want[seed] {
			t.Fatalf("seed %d: %v\n%s\n got %s\nwant %s", seed, err, program, got, want[seed])
		}
		fn, _ := Load(host, "program", []byte(program))
		host.SetTop(0)
		host.SetContext(context.Background())
		if err := host.CallByParam(lua.P{Fn: fn, NRet: 1, Protect: true}); err != nil || host.ToString(1) != want[seed] {
			t.Fatalf("seed %d through L.PCall: %v\n%s\n got %s\nwant %s", seed, err, program, host.ToString(1), want[seed])
		}
	}
}
