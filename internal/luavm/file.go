package luavm

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/term"

	"github.com/gorun-gpu/gorun/internal/luavm/number"
	"github.com/gorun-gpu/gorun/internal/system"
)

// file is what a script's file handle holds. Writes are not buffered, so that
// nothing is lost when a script ends without closing it.
type file struct {
	reader io.Reader // nil if it is not open for reading
	writer io.Writer
	seeker io.Seeker
	close  func() error // nil for the standard streams
	closed bool
	buffer *bufio.Reader
}

// Holds counts the buffer, which the first read makes.
func (f *file) Holds(func(lua.LValue)) int { return 4 << 10 }

// waiter reads from a terminal or a pipe, and ends the Call when the script's context
// is done. The read itself cannot be stopped: what it gets is kept for the next.
type waiter struct {
	source  io.Reader
	program *system.Tree // whose output it is, or nil
	state   *lua.Global
	reply   chan error // of the read in progress, which owns data until it replies
	data    []byte
}

func (w *waiter) Read(p []byte) (int, error) {
	t := threadOf(w.state.CurrentThread)
	ctx := t.context()
	var err error
	if w.reply == nil && len(w.data) == 0 {
		w.reply, w.data = make(chan error, 1), make([]byte, len(p))
		go func() {
			n, err := w.source.Read(w.data)
			if err == io.EOF && w.program != nil {
				w.program.AwaitInterrupt(ctx)
			} else if err == io.EOF {
				system.AwaitInterrupt(ctx, isWindowsConsole(w.source))
			}
			w.data = w.data[:n]
			w.reply <- err
		}()
	}
	if w.reply != nil {
		select {
		case err = <-w.reply:
			w.reply = nil
		case <-ctx.Done():
		}
		t.Poll()
	}
	n := copy(p, w.data)
	if w.data = w.data[n:]; len(w.data) > 0 {
		err = nil // the source will say it again
	}
	return n, err
}

func isPipe(source io.Reader) bool {
	f, ok := source.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

// isWindowsConsole is true of a source whose read Ctrl-C first ends with no bytes, as if the input were over.
func isWindowsConsole(source io.Reader) bool {
	f, ok := source.(*os.File)
	return ok && runtime.GOOS == "windows" && term.IsTerminal(int(f.Fd()))
}

var errOutside = errors.New("refused: the path leads outside the script's files")

// open opens a file for reading, and returns the path that messages should use.
func (m *machine) open(name string) (fs.File, string, error) {
	if m.options.FS == nil {
		opened, err := os.Open(name)
		return opened, name, err
	}
	slashed := filepath.ToSlash(name)
	inside := path.Join(m.options.Dir, slashed)
	if path.IsAbs(slashed) || !fs.ValidPath(inside) {
		return nil, name, errOutside
	}
	opened, err := m.options.FS.Open(inside)
	return opened, inside, err
}

// errno returns the system's number for an error, or 0.
func errno(err error) syscall.Errno {
	var code syscall.Errno
	if !errors.As(err, &code) && errors.Is(err, fs.ErrNotExist) {
		return syscall.ENOENT
	}
	return code
}

// reason is an error's text as C's strerror gives it, without the path.
func reason(err error) string {
	if code := errno(err); code != 0 {
		text := code.Error()
		return strings.ToUpper(text[:1]) + text[1:]
	}
	var wrapped *fs.PathError
	if errors.As(err, &wrapped) {
		err = wrapped.Err
	}
	return err.Error()
}

// outcome returns true, or nil, a message about name and a number.
func (c invocation) outcome(name string, err error) int {
	if err == nil {
		return c.results(lua.LTrue)
	}
	if name != "" {
		name += ": "
	}
	return c.newResults(lua.LNil, lua.LString(name+reason(err)), lua.LNumber(errno(err)))
}

func (f *file) buffered() *bufio.Reader {
	if f.buffer == nil {
		f.buffer = bufio.NewReader(f.reader)
	}
	return f.buffer
}

// unread gives back what was read ahead, before a write or a seek.
func (f *file) unread() error {
	if f.buffer == nil || f.buffer.Buffered() == 0 || f.seeker == nil {
		return nil
	}
	_, err := f.seeker.Seek(int64(-f.buffer.Buffered()), io.SeekCurrent)
	if err == nil {
		f.buffer.Reset(f.reader)
	}
	return err
}

// read reads by the formats in the arguments from first on.
func (c invocation) read(f *file, first int) int {
	if f.reader == nil {
		return c.outcome("", syscall.EBADF)
	}
	if c.count() < first {
		c.push(lua.LString("*l"))
	}
	last := c.count()
	for n := first; n <= last; n++ {
		value, err := c.readOne(f.buffered(), n)
		if errors.Is(err, io.EOF) {
			c.push(lua.LNil)
			break
		} else if err != nil {
			return c.outcome("", err)
		}
		c.push(value)
	}
	return c.count() - last
}

// readOne returns io.EOF where Lua returns nil.
func (c invocation) readOne(r *bufio.Reader, n int) (lua.LValue, error) {
	if _, ok := c.arg(n).(lua.LNumber); ok {
		if _, err := r.Peek(1); err != nil {
			return nil, err
		}
		if count := c.integer(n); count >= 0 {
			return c.readBytes(r, count)
		}
		return c.readBytes(r, maxInteger)
	}
	format, _ := toString(c.arg(n))
	switch {
	case strings.HasPrefix(format, "*l"):
		return c.readLine(r)
	case strings.HasPrefix(format, "*a"):
		return c.readBytes(r, maxInteger)
	case strings.HasPrefix(format, "*n"):
		return readNumber(r)
	case strings.HasPrefix(format, "*"):
		c.badArgument(n, "invalid format")
	}
	c.badArgument(n, "invalid option")
	return nil, nil
}

// rope gathers a text in pieces. One buffer that grows would take several times
// the limit on strings before an endless file is refused.
type rope struct {
	full   []string
	last   strings.Builder
	length int
}

func (c invocation) extend(r *rope, piece []byte) {
	const most = 64 << 10
	r.length += len(piece)
	c.m.checkLength(c.thread, float64(r.length))
	c.m.hold(2 * len(piece)) // the pieces, and then their sum
	c.m.tick(c.thread)
	if r.last.Len() >= most {
		r.full = append(r.full, r.last.String())
		r.last.Reset()
		r.last.Grow(most)
	}
	r.last.Write(piece)
}

func (r *rope) String() string {
	if r.full == nil {
		return r.last.String()
	}
	return strings.Join(append(r.full, r.last.String()), "")
}

func (c invocation) readBytes(r *bufio.Reader, count int) (lua.LValue, error) {
	var text rope
	for text.length < count {
		piece, err := r.Peek(min(count-text.length, r.Size()))
		c.extend(&text, piece)
		_, _ = r.Discard(len(piece)) // they are in the buffer
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return lua.LString(text.String()), nil
}

func (c invocation) readLine(r *bufio.Reader) (lua.LValue, error) {
	var line rope
	for {
		piece, err := r.ReadSlice('\n')
		c.extend(&line, piece)
		switch {
		case err == nil, errors.Is(err, io.EOF) && line.length > 0:
			return lua.LString(strings.TrimSuffix(line.String(), "\n")), nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

// readNumber takes bytes for as long as they could lead to a number.
func readNumber(r *bufio.Reader) (lua.LValue, error) {
	const longest = 400
	text := ""
	for len(text) < longest {
		b, err := r.ReadByte()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		isSpace := strings.IndexByte(number.Spaces, b) >= 0
		if isSpace && text == "" {
			continue
		}
		if isSpace || !startsNumber(text+string(b)) {
			_ = r.UnreadByte() // it was just read
			break
		}
		text += string(b)
	}
	if x, ok := number.Parse(text); ok {
		return lua.LNumber(x), nil
	}
	return nil, io.EOF
}

func startsNumber(text string) bool {
	_, ok := number.Parse(text + "0")
	word := strings.ToLower(strings.TrimLeft(text, "+-"))
	return ok || word != "" && (strings.HasPrefix("inf", word) || strings.HasPrefix("nan", word))
}

// write writes the arguments from first on, in one piece.
func (c invocation) write(f *file, first int) int {
	for n := first; n <= c.count(); n++ {
		if !lua.LVCanConvToString(c.arg(n)) {
			c.badType(n, "string")
		}
	}
	if f.writer == nil {
		return c.outcome("", syscall.EBADF)
	}
	err := f.unread()
	if err == nil {
		_, err = io.WriteString(f.writer, c.m.joinText(c.thread, c.arguments()[first-1:], "").String())
	}
	return c.outcome("", err)
}
