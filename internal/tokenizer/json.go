package tokenizer

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

const (
	maxJSON = 256 << 20
	// maxSetting bounds any value but the vocabulary and the merges, which are read item by item.
	maxSetting = 8 << 20
)

// document reads a tokenizer.json. It puts the vocabulary in the loader as it goes.
type document struct {
	*loader
	src     io.Reader
	decoder *json.Decoder
	read    int // bytes so far
	// mark is where the present value starts, and longest the size of the longest so far.
	mark, longest int

	count  int // of the vocabulary's entries
	scores []float64
	merges [][2]string
}

func (l *loader) fromJSON(file *io.SectionReader) {
	if file.Size() > maxJSON {
		failf("it is no GGUF file, and larger than the limit of %s for a tokenizer.json", base.FormatSize(maxJSON))
	}
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(encoding.UTF8Validator)), 64<<10)
	start, _ := text.Peek(32)
	start = slices.Clone(start)
	d := &document{loader: l, src: text}
	d.decoder = json.NewDecoder(d)
	if first, _ := d.decoder.Token(); first != json.Delim('{') {
		fail(fileio.NotA("tokenizer.json or GGUF", start))
	}
	top := d.object(func(key string) any {
		if key != "model" {
			return d.value()
		} else if d.token() != json.Delim('{') {
			failf(`it is not a tokenizer.json file: its "model" is no object`)
		}
		return map[string]any(d.object(d.modelValue))
	})
	if _, err := d.decoder.Token(); !errors.Is(err, io.EOF) {
		failf("it goes on after its JSON object, at byte %d", d.decoder.InputOffset())
	}
	d.build(top)
}

// Read feeds the decoder, whose buffer grows to the longest value.
func (d *document) Read(p []byte) (int, error) {
	n, err := d.src.Read(p[:min(len(p), 16<<10)])
	if d.read += n; d.read-d.mark > maxSetting {
		failf("got a value at byte %d that is longer than the limit of %s", d.mark, base.FormatSize(maxSetting))
	}
	d.Step(n)
	d.Hold(3 * max(d.read-d.mark-d.longest, 0))
	d.longest = max(d.longest, d.read-d.mark)
	return n, err
}

func (d *document) checkRead(err error) {
	switch wrong, isMistyped := errors.AsType[*json.UnmarshalTypeError](err); {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		failf("it ends within its JSON, after %d bytes: it is cut short", d.read)
	case isMistyped:
		failf("got a JSON %s after byte %d, want %s", wrong.Value, d.mark, wrong.Type)
	case err != nil:
		failf("its JSON is damaged after byte %d: %w", d.mark, err)
	}
	d.mark = int(d.decoder.InputOffset())
}

func (d *document) token() json.Token {
	token, err := d.decoder.Token()
	d.checkRead(err)
	return token
}

// value reads anything. What a value takes in memory follows from its commas and braces.
func (d *document) value() (value any) {
	const itemBytes, objectBytes = 64, 384
	var text json.RawMessage
	d.checkRead(d.decoder.Decode(&text))
	size := len(text)
	for _, b := range text {
		switch b {
		case ',', '[':
			size += itemBytes
		case '{':
			size += objectBytes
		}
	}
	d.Hold(size)
	d.checkRead(json.Unmarshal(text, &value))
	return value
}

// object reads the rest of an object, whose brace has been read.
func (d *document) object(value func(key string) any) settings {
	members := settings{}
	for d.decoder.More() {
		key, _ := d.token().(string)
		if _, repeated := members[key]; repeated {
			failf("got the key %s twice, want each key once", base.Quote(key))
		}
		d.Hold(len(key) + 64)
		members[key] = value(key)
	}
	d.token()
	return members
}

// modelValue reads a member of "model". For the long ones it returns true.
func (d *document) modelValue(key string) any {
	if key != "vocab" && key != "merges" {
		return d.value()
	}
	within("model."+key, func() {
		var item func()
		switch start := d.token(); {
		case key == "merges" && start == json.Delim('['):
			item = d.readMerge
		case key == "vocab" && start == json.Delim('['):
			item = d.readScored
		case key == "vocab" && start == json.Delim('{'):
			item = d.readNumbered
		default:
			failf("got %s, want a list, or for a vocabulary an object", describe(start))
		}
		for d.decoder.More() {
			item()
		}
		d.token()
	})
	return true
}

func (d *document) readNumbered() {
	token, _ := d.token().(string)
	id := -1 // which null leaves
	d.checkRead(d.decoder.Decode(&id))
	d.define(d.byText, token, id)
	d.count = len(d.byText)
}

// pairOf reads a list of two plain values, whose bracket has been read.
func (d *document) pairOf(want string) (first string, second json.Token) {
	first, isText := d.token().(string)
	if isText {
		second = d.token()
	}
	if _, nested := second.(json.Delim); !isText || nested || d.token() != json.Delim(']') {
		failf("got something else before byte %d, want %s", d.mark, want)
	}
	return first, second
}

func (d *document) readScored() {
	const want = "a token and its score"
	if start := d.token(); start != json.Delim('[') {
		failf("got %s, want %s", describe(start), want)
	}
	token, second := d.pairOf(want)
	score, ok := second.(float64)
	if !ok {
		failf("got %s for the token %s, want its score", describe(second), base.Quote(token))
	}
	d.define(d.byText, token, d.count)
	d.scores, d.count = append(room(&d.meter, d.scores, 1), score), d.count+1
}

func (d *document) readMerge() {
	const want = "two tokens"
	var left, right string
	var ok bool
	start := d.token()
	if line, isLine := start.(string); isLine {
		if left, right, ok = cutMerge(line); left == "#version:" {
			return
		}
	} else if start == json.Delim('[') {
		left, start = d.pairOf(want)
		right, ok = start.(string)
	}
	if !ok {
		failf("got %s in merge %d, want %s", describe(start), len(d.merges)+1, want)
	}
	d.Hold(len(left) + len(right))
	d.merges = append(room(&d.meter, d.merges, 1), [2]string{left, right})
}

// settings is a JSON object. Each key is removed as it is read, so that those which
// nothing has read can be refused. Null counts as left out.
type settings map[string]any

func describe(value any) string {
	switch v := value.(type) {
	case nil:
		return "nothing"
	case string:
		return base.Quote(v)
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return fmt.Sprint(value)
}

// as returns a value that must be a bool, a float64, a string, a list or an object.
func as[T any](key string, value any) T {
	t, ok := value.(T)
	if !ok {
		want := map[string]string{"false": "true or false", "0": "a number", `""`: "a string"}[describe(t)]
		if want == "" {
			want = describe(t)
		}
		failf("%s: got %s, want %s", key, describe(value), want)
	}
	return t
}

func (s settings) take(key string) any {
	defer delete(s, key)
	return s[key]
}

// get returns a setting, which may be left out only if there is a fallback.
func get[T any](s settings, key string, fallback ...T) T {
	value := s.take(key)
	if value == nil && len(fallback) > 0 {
		return fallback[0]
	}
	return as[T](key, value)
}

func whole(key string, value any) int {
	n, ok := value.(float64)
	if !ok || n < 0 || n != math.Trunc(n) {
		failf("%s: got %s, want a whole number from 0", key, describe(value))
	}
	return int(min(n, math.MaxInt32))
}

func (s settings) count(key string, fallback int) int {
	return whole(key, get(s, key, float64(fallback)))
}

func (s settings) char(key string) string {
	char := get[string](s, key)
	if utf8.RuneCountInString(char) != 1 {
		failf("%s: got %s, want one character", key, base.Quote(char))
	}
	return char
}

// word reads a short text, as the marks that decoders look for are.
func (s settings) word(key string, fallback ...string) string {
	word := get(s, key, fallback...)
	if len(word) > maxToken {
		lack("%s: got %d bytes, want at most %d", key, len(word), maxToken)
	}
	return word
}

// choice returns a setting's place among names, and 0 if it is left out.
func (s settings) choice(key string, names ...string) int {
	name := get(s, key, names[0])
	if !slices.Contains(names, name) {
		lack("%s: got %s, which gorun lacks; it has %s", key, base.Quote(name), base.JoinNames(names))
	}
	return slices.Index(names, name)
}

// ignore takes settings that have no bearing on ids or on text.
func (s settings) ignore(keys ...string) {
	for _, key := range keys {
		delete(s, key)
	}
}

// finish refuses what has not been read.
func (s settings) finish() {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if s[key] != nil {
			lack("got the setting %s, which gorun lacks", base.Quote(key))
		}
	}
}

// inside reads an object, unless it is null.
func inside(where string, value any, read func(s settings)) {
	if value != nil {
		s := settings(as[map[string]any](where, value))
		within(where, func() {
			read(s)
			s.finish()
		})
	}
}

// each reads the objects of a list.
func (s settings) each(key string, read func(s settings)) {
	for i, item := range get[[]any](s, key) {
		where := fmt.Sprintf("%s[%d]", key, i)
		inside(where, as[map[string]any](where, item), read)
	}
}
