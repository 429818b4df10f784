package worker

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/gorun-gpu/gorun/internal/suite/report"
	"github.com/gorun-gpu/gorun/internal/suite/spec"
)

// An event is JSON, sent in pieces so short that a pipe never mixes one with what
// another thread or process writes. A piece is a newline, the mark, one of these
// flags, the text and a newline.
const (
	more, last = '+', '.'
	pieceSize  = 448
)

type sender struct {
	w    io.Writer
	mark string
}

func (s *sender) Begin(step spec.Step) { s.send(Event{Begin: &step}) }

func (s *sender) Result(e report.Entry) { s.send(Event{Result: &e}) }

// send drops what it cannot deliver: the parent then sees a worker that died.
func (s *sender) send(e Event) {
	text, err := json.Marshal(e)
	for len(text) > 0 && err == nil {
		n, flag := pieceSize, more
		if len(text) <= n {
			n, flag = len(text), last
		}
		_, err = fmt.Fprintf(s.w, "\n%s%c%s\n", s.mark, flag, text[:n])
		text = text[n:]
	}
}

// message is an event with what was printed before it. A worker's last message has
// only that.
type message struct {
	Event
	output string
}

// receive parts events from output until r ends.
func receive(r io.Reader, mark string, deliver func(message)) {
	in := bufio.NewReaderSize(r, 64<<10)
	var printed Output
	var text []byte
	// A newline is held back until it is known not to be the start of a piece.
	for newline := false; ; {
		line, err := in.ReadSlice('\n')
		line, ends := bytes.CutSuffix(line, []byte("\n"))
		if piece, marked := bytes.CutPrefix(line, []byte(mark)); marked && newline && ends && len(piece) > 0 {
			if text, newline = append(text, piece[1:]...), false; piece[0] == last {
				var m message
				if json.Unmarshal(text, &m.Event) == nil {
					m.output = printed.Take()
					deliver(m)
				}
				text = text[:0]
			}
			continue
		}
		if newline {
			printed.Add("\n")
		}
		printed.Add(string(line))
		if newline = ends; err != nil && err != bufio.ErrBufferFull { //nolint:errorlint // bufio does not wrap it
			deliver(message{output: printed.Take()})
			return
		}
	}
}

// kept is how many bytes of a test's output are kept from each end.
const kept = 32 << 10

// Output keeps the start and the end of what is printed.
type Output struct {
	head, tail []byte
	dropped    int
}

// Add appends text.
func (o *Output) Add(text string) {
	n := min(len(text), kept-len(o.head))
	o.head, o.tail = append(o.head, text[:n]...), append(o.tail, text[n:]...)
	if len(o.tail) > 4*kept {
		o.trim()
	}
}

func (o *Output) trim() {
	extra := len(o.tail) - kept
	o.dropped += extra
	o.tail = append(o.tail[:0], o.tail[extra:]...)
}

// Take returns the text, and empties o. Text that it returns is not cut again when
// it is added to another Output.
func (o *Output) Take() string {
	const slack = 100
	if o.dropped > 0 || len(o.tail) > kept+slack {
		o.trim()
		o.head = fmt.Appendf(o.head, "\n[%d bytes are left out]\n", o.dropped)
	}
	text := string(o.head) + string(o.tail)
	*o = Output{head: o.head[:0], tail: o.tail[:0]}
	return text
}
