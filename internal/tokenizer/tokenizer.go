// Package tokenizer turns text into a model's ids and back, as a tokenizer.json or the
// metadata of a GGUF file describes it.
//
// Both become the same parts. Added tokens are cut out of a text; normalizers rewrite
// the rest; stages divide it into words, and may rewrite those; a model turns each word
// into ids; and a template puts special tokens around them. The parts follow Hugging
// Face's tokenizers 1.0 and llama.cpp's build 9222, down to their oddities.
package tokenizer

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/tensorfile"
	"github.com/gorun-gpu/gorun/internal/tensorfile/gguf"
	"github.com/gorun-gpu/gorun/internal/tokenizer/pattern"
)

// Tokenizer never changes, and is safe across goroutines.
type Tokenizer struct {
	vocabulary
	special map[int32]bool // the ids that Decode leaves out
	// raw is cut out of the text as it is given, and normalized out of what the normalizers make.
	raw, normalized addedTokens
	normalizers     []rewriter
	stages          []stage
	model           model
	single, pair    template
	truncation      truncation
	padding         padding
	// spell gives the text of an id, which the decoders then take.
	spell    func(id int32) string
	decoders []decoder

	size int
	// One call's scratch stays, with its cache. That of calls beside it is left to the collector.
	spare atomic.Pointer[work]
	idle  sync.Pool
}

// model turns a word, which is not empty, into ids.
type model interface{ encode(w *work, word string) }

// Load reads a tokenizer.json, or a GGUF file, whichever the contents are. With a nil
// fsys, path is the operating system's.
func Load(ctx context.Context, fsys fs.FS, path string, hold Hold) (*Tokenizer, error) {
	l := &loader{meter: meter{ctx: ctx, credit: base.Credit{Hold: hold}}, Tokenizer: &Tokenizer{special: map[int32]bool{}}}
	l.byText, l.later = map[string]int32{}, map[string]int32{}
	if err := l.load(fsys, path); err != nil {
		if ctx.Err() != nil {
			err = base.FromContext(ctx)
		}
		return nil, base.Prefix(err, "cannot load %s", path)
	}
	return l.Tokenizer, nil
}

// loader builds a tokenizer.
type loader struct {
	meter
	*Tokenizer
}

func (l *loader) load(fsys fs.FS, path string) (err error) {
	defer catch(&err)
	f, size, err := fileio.OpenRegular(fsys, path)
	check(err)
	defer f.Close()
	r, err := fileio.RandomAccess(l.ctx, f, size, l.credit.Take)
	check(err)
	start := make([]byte, len(gguf.Magic))
	if _, _ = r.ReadAt(start, 0); string(start) == gguf.Magic || tensorfile.FormatOf(path) == tensorfile.GGUF {
		file, err := gguf.Read(r, size, l.credit.Take)
		check(err)
		l.fromGGUF(file.Metadata)
	} else {
		l.fromJSON(io.NewSectionReader(r, 0, size))
	}
	if m, ok := l.model.(*bpe); ok {
		l.findReadyWords(m)
	}
	l.keep(cacheBytes + (len(l.stages)+1)*(frameBytes+mostKept))
	l.spare.Store(&work{Tokenizer: l.Tokenizer, frames: make([]frame, len(l.stages)), cache: new(wordCache)})
	return nil
}

// keep is Hold for what the tokenizer will keep.
func (l *loader) keep(bytes int) {
	l.Hold(bytes)
	l.size += bytes
}

func (l *loader) compile(text string, dialect pattern.Dialect) *pattern.Pattern {
	l.askContext()
	p, err := pattern.Compile(text, dialect)
	check(err)
	l.keep(p.Size())
	return p
}

// Size returns about how many bytes t holds, with the scratch of one call.
func (t *Tokenizer) Size() int { return t.size }

// Options configure Encode.
type Options struct {
	NoSpecial bool // leave out the template's tokens
	Literal   bool // read special tokens in the text as text
}

// Encode returns the ids of a text, neither cut nor padded.
func (t *Tokenizer) Encode(ctx context.Context, text string, o Options, hold Hold) (ids []int32, err error) {
	w := t.begin(ctx, hold)
	defer w.end()
	defer catch(&err)
	w.literal, w.ids = o.Literal, room(&w.meter, w.ids, len(text)/2)
	for _, part := range t.single {
		if part.text == noText && !o.NoSpecial {
			w.ids = append(room(&w.meter, w.ids, len(part.ids)), part.ids...)
		} else if part.text != noText {
			w.encode(text)
		}
	}
	if kept(w.ids) == nil {
		return w.ids, nil
	}
	return slices.Clone(w.ids), nil
}

// encode appends the ids of a text.
func (w *work) encode(text string) {
	if len(text) > pattern.MaxText {
		failf("got a text of %s, want at most %s", base.FormatSize(int64(len(text))), base.FormatSize(pattern.MaxText))
	}
	if w.Step(1); !utf8.ValidString(text) {
		for at, r := range text {
			if w.Step(1); r == utf8.RuneError && !strings.HasPrefix(text[at:], "\ufffd") {
				failf("the text is not UTF-8: it has the byte 0x%02X at offset %d of %s", text[at], at, base.Quote(text))
			}
		}
	}
	w.raw.divide(w, text, func(text string, atStart bool) {
		w.normalized.divide(w, w.normalize(text), func(text string, still bool) {
			w.pass(0, text, []span{{0, uint32(len(text))}}, atStart && still)
		})
	})
}

// normalize returns a text that is good until the next call.
func (w *work) normalize(text string) string {
	for i, rewrite := range w.normalizers {
		w.texts[i%2] = rewrite(w, w.texts[i%2][:0], text)
		text = asText(w.texts[i%2])
	}
	return text
}
