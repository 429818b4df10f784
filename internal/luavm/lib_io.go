package luavm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"
)

// files is a state's part of the io library.
type files struct {
	fileMeta      *lua.LTable
	standardInput *file
	input, output *lua.LUserData // the defaults
}

var ioFunctions = []entry{
	{"close", ioClose},
	{"flush", func(c invocation) int { return c.flush(c.defaultFile(c.m.output, "output")) }},
	{"input", func(c invocation) int { return c.setDefault(&c.m.input, "r") }},
	{"lines", ioLines},
	{"open", ioOpen},
	{"output", func(c invocation) int { return c.setDefault(&c.m.output, "w") }},
	{"popen", unconfined("io.popen", ioPopen)},
	{"read", func(c invocation) int { return c.read(c.defaultFile(c.m.input, "input"), 1) }},
	{"tmpfile", unconfined("io.tmpfile", ioTmpFile)},
	{"type", ioType},
	{"write", func(c invocation) int { return c.write(c.defaultFile(c.m.output, "output"), 1) }},
}

var fileMethods = []entry{
	{"__tostring", fileToString},
	{"close", ioClose},
	{"flush", func(c invocation) int { return c.flush(c.file()) }},
	{"lines", func(c invocation) int { return c.lines(c.file(), false) }},
	{"read", func(c invocation) int { return c.read(c.file(), 2) }},
	{"seek", fileSeek},
	{"setvbuf", fileSetBuffering},
	{"write", func(c invocation) int { return c.write(c.file(), 2) }},
}

func (m *machine) finishIO(lib *lua.LTable) {
	m.fileMeta = newTable(0, len(fileMethods)+1)
	m.fileMeta.RawSetString("__index", m.fileMeta)
	for _, method := range fileMethods {
		m.fileMeta.RawSetString(method.name, m.function(method.fn))
	}
	m.input, m.output = m.handle(m.stdin()), m.handle(&file{writer: m.options.Stdout})
	lib.RawSetString("stdin", m.input)
	lib.RawSetString("stdout", m.output)
	lib.RawSetString("stderr", m.handle(&file{writer: m.options.Stderr}))
}

func (m *machine) stdin() *file {
	if m.standardInput == nil {
		m.standardInput = &file{reader: &waiter{source: m.options.Stdin, state: m.main.G}}
	}
	return m.standardInput
}

func (m *machine) handle(f *file) *lua.LUserData {
	return &lua.LUserData{Value: f, Env: m.main.Env, Metatable: m.fileMeta}
}

func asFile(value lua.LValue) *file {
	if data, ok := value.(*lua.LUserData); ok {
		f, _ := data.Value.(*file)
		return f
	}
	return nil
}

// file returns the first argument, which must be an open file.
func (c invocation) file() *file {
	f := asFile(c.arg(1))
	if f == nil {
		c.badType(1, "FILE*")
	}
	if f.closed {
		c.Fail("attempt to use a closed file")
	}
	return f
}

func (c invocation) defaultFile(handle *lua.LUserData, role string) *file {
	f := asFile(handle)
	if f.closed {
		c.fail("standard %s file is closed", role)
	}
	return f
}

// openFile takes the modes of C's fopen.
func (c invocation) openFile(name, mode string) (*file, error) {
	var flags int
	switch mode[:min(len(mode), 1)] {
	case "r":
	case "w":
		flags = os.O_CREATE | os.O_TRUNC
	case "a":
		flags = os.O_CREATE | os.O_APPEND
	default:
		return nil, syscall.EINVAL
	}
	both := strings.Contains(mode, "+")
	if flags == 0 && !both {
		opened, _, err := c.m.open(name)
		if err != nil {
			return nil, err
		}
		seeker, _ := opened.(io.Seeker)
		f := &file{reader: opened, seeker: seeker, close: opened.Close}
		if isPipe(opened) {
			f.reader = &waiter{source: opened, state: c.G}
		}
		return unclosed.add(f, f.close), nil
	}
	c.refuseIfConfined("writing to '" + name + "'")
	if both {
		flags |= os.O_RDWR
	} else {
		flags |= os.O_WRONLY
	}
	opened, err := os.OpenFile(name, flags, 0o666)
	if err != nil {
		return nil, err
	}
	if mode[0] == 'a' && !both {
		_, _ = opened.Seek(0, io.SeekEnd) // a pipe has no end, and needs none
	}
	return unclosed.add(&file{reader: opened, writer: opened, seeker: opened, close: opened.Close}, opened.Close), nil
}

// mustOpen opens the file that the first argument names.
func (c invocation) mustOpen(mode string) *file {
	f, err := c.openFile(c.string(1), mode)
	if err != nil {
		c.badArgument(1, "%s: %s", c.string(1), reason(err))
	}
	return f
}

func ioOpen(c invocation) int {
	f, err := c.openFile(c.string(1), c.stringOr(2, "r"))
	if err != nil {
		return c.outcome(c.string(1), err)
	}
	return c.newResults(c.m.handle(f))
}

func ioTmpFile(c invocation) int {
	opened, err := os.CreateTemp("", "lua_")
	if err != nil {
		return c.outcome("", err)
	}
	finish := opened.Close
	if os.Remove(opened.Name()) != nil { // some systems keep an open file's name
		finish = func() error { return errors.Join(opened.Close(), os.Remove(opened.Name())) }
	}
	return c.newResults(c.m.handle(unclosed.add(&file{reader: opened, writer: opened, seeker: opened, close: finish}, finish)))
}

func (c invocation) setDefault(handle **lua.LUserData, mode string) int {
	if lua.LVCanConvToString(c.arg(1)) {
		*handle = c.m.handle(c.mustOpen(mode))
	} else if c.has(1) {
		c.file()
		*handle = c.arg(1).(*lua.LUserData)
	}
	return c.results(*handle)
}

func ioClose(c invocation) int {
	if c.count() == 0 {
		c.push(c.m.output)
	}
	f := c.file()
	if f.close == nil {
		return c.results(lua.LNil, lua.LString("cannot close standard file"))
	}
	return c.outcome("", f.finish())
}

func (c invocation) flush(f *file) int {
	if buffered, ok := f.writer.(interface{ Flush() error }); ok {
		return c.outcome("", buffered.Flush())
	}
	return c.results(lua.LTrue)
}

func ioLines(c invocation) int {
	if !c.has(1) {
		return c.lines(c.defaultFile(c.m.input, "input"), false)
	}
	return c.lines(c.mustOpen("r"), true)
}

func (c invocation) lines(f *file, closeAtEnd bool) int {
	handle := c.m.handle(f)
	c.m.admit(handle)
	return c.functionResult(func(c invocation) int {
		if f.closed {
			c.Fail("file is already closed")
		} else if f.reader == nil {
			c.Fail(reason(syscall.EBADF))
		}
		line, err := c.readLine(f.buffered())
		if err == nil {
			return c.results(line)
		}
		if errors.Is(err, io.EOF) {
			if err = nil; closeAtEnd {
				err = f.finish()
			}
		}
		if err != nil {
			c.Fail(reason(err))
		}
		return 0
	}, handle)
}

func ioType(c invocation) int {
	switch f := asFile(c.value(1)); {
	case f == nil:
		return c.results(lua.LNil)
	case f.closed:
		return c.stringResult("closed file")
	}
	return c.stringResult("file")
}

func fileToString(c invocation) int {
	if f := asFile(c.arg(1)); f != nil && f.closed {
		return c.stringResult("file (closed)")
	}
	return c.stringResult(fmt.Sprintf("file (%p)", c.file()))
}

func fileSeek(c invocation) int {
	f := c.file()
	whence := map[string]int{"set": io.SeekStart, "cur": io.SeekCurrent, "end": io.SeekEnd}[c.option(2, "cur", "set", "cur", "end")]
	offset := int64(c.integerOr(3, 0))
	if f.seeker == nil {
		return c.outcome("", syscall.ESPIPE)
	}
	err := f.unread()
	if err == nil {
		offset, err = f.seeker.Seek(offset, whence)
	}
	if err != nil {
		return c.outcome("", err)
	}
	return c.numberResult(float64(offset))
}

func fileSetBuffering(c invocation) int {
	c.file()
	c.option(2, c.string(2), "no", "full", "line")
	return c.results(lua.LTrue)
}
