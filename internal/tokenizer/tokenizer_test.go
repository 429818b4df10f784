package tokenizer

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"golang.org/x/text/unicode/norm"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensorfile/gguf/gguftest"
)

// What needs no peer. tests/models compares ids with Hugging Face's and llama.cpp's.

const (
	letterModel = `"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "a": 1}}`
	pairVocab   = `"vocab": {"?": 0, "a": 1, "b": 2, "aa": 3, "ab": 4, "aaaa": 5, "Ġ": 6, "▁": 7, "▁a": 8, "<0xC3>": 9, "<0xA9>": 10, "Ã": 11, "©": 12}`
	pairMerges  = `"merges": ["a b", ["a", "a"], "aa aa", "▁ a"]`
)

// samples has a small file of each kind.
func samples() map[string]string {
	llama := map[string]any{
		"model": "llama", "tokens": []string{"<unk>", "<s>", "</s>", "a", "b", "▁", "ab", "aa", "▁a", "<0xC3>", "<0xA9>", "bb", "bbb"},
		"scores": []float32{0, 0, 0, -5, -5, -5, -1, -2, -3, 0, 0, 0, 0}, "token_type": []int32{2, 3, 3, 1, 1, 1, 1, 1, 1, 6, 6, 4, 4},
	}
	return map[string]string{
		"byte-level": `{"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"}, "normalizer": {"type": "NFC"},
			"added_tokens": [{"content": "<s>", "special": true, "lstrip": true, "rstrip": true}], "model": {` + pairVocab + `, ` + pairMerges + `}}`,
		"byte fallback": `{"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": false},
			"decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Metaspace", "replacement": "▁"}]},
			"model": {"type": "BPE", "byte_fallback": true, "unk_token": "?", ` + pairVocab + `, ` + pairMerges + `}}`,
		"WordPiece": `{"normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"}, "decoder": {"type": "WordPiece"},
			"post_processor": {"type": "BertProcessing", "cls": ["?", 0], "sep": ["?", 0]}, "truncation": {"max_length": 5},
			"model": {"type": "WordPiece", "unk_token": "?", "max_input_chars_per_word": 1e9, "vocab": {"?": 0, "a": 1, "##a": 2, "##ab": 3, "e": 4}}}`,
		"Unigram": `{"normalizer": {"type": "Sequence", "normalizers": [{"type": "Precompiled", "precompiled_charsmap": ""},
			{"type": "Replace", "pattern": {"Regex": "\\s+$"}, "content": ""}]},
			"model": {"unk_id": 0, "vocab": [["?", 0], ["a", -2], ["b", -2], ["aa", -3], ["ab", -1], [" ", -1]]}}`,
		"llama":  ggufOf(llama, nil),
		"t5":     ggufOf(llama, map[string]any{"model": "t5", "unknown_token_id": uint32(0), "eos_token_id": uint32(2), "remove_extra_whitespaces": true}),
		"bert":   ggufOf(llama, map[string]any{"model": "bert", "bos_token_id": uint32(1), separatorRole + "_token_id": uint32(2), "unknown_token_id": uint32(0)}),
		"gpt2":   ggufOf(llama, map[string]any{"model": "gpt2", "pre": "qwen2", "merges": []string{"a a", "a b"}}),
		"gemma4": ggufOf(llama, map[string]any{"model": "gemma4", "merges": []string{"▁ a", "a b"}, "bos_token_id": uint32(1)}),
	}
}

func ggufOf(keys, changes map[string]any) string {
	metadata := map[string]any{}
	for _, m := range []map[string]any{keys, changes} {
		for key, value := range m {
			metadata[keyPrefix+key] = value
		}
	}
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == nil })
	return string(gguftest.File(metadata, nil, nil))
}

func loadWith(ctx context.Context, file string, hold Hold) (*Tokenizer, error) {
	return Load(ctx, fstest.MapFS{"file": {Data: []byte(file)}}, "file", hold)
}

func load(t testing.TB, file string) *Tokenizer {
	t.Helper()
	tok, err := loadWith(t.Context(), file, nil)
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

func encode(t *testing.T, tok *Tokenizer, text string) []int32 {
	t.Helper()
	ids, err := tok.Encode(t.Context(), text, Options{}, nil)
	if err != nil {
		t.Error(err)
	}
	return ids
}

func refused(t *testing.T, err, kind error, cause string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want %v with %q", err, kind, cause)
	}
}

func TestEachKindEncodesAndDecodes(t *testing.T) {
	for name, want := range map[string]string{
		"byte-level": "[5 4 6 11 12] aaaaab é", "byte fallback": "[7 5 4 7 9 10] aaaaab é", "WordPiece": "[0 1 2 2 2 3 4 0] ? aaaaab e?",
		"Unigram": "[3 3 4 5 0] aa aa ab   ?", "llama": "[1 5 7 7 6 5 9 10] aaaaab é", "t5": "[5 7 7 6 5 0 2] aaaaab ",
		"bert": "[1 8 7 7 4 0 2] aaaaab", "gpt2": "[7 7 6] aaaaab", "gemma4": "[1 3 3 3 3 6 5 9 10] aaaaab é",
	} {
		tok := load(t, samples()[name])
		ids := encode(t, tok, "aaaaab é")
		text, err := tok.Decode(t.Context(), ids, false, nil)
		if got := fmt.Sprint(ids, " ", text); err != nil || got != want {
			t.Errorf("%s: got %q and the error %v, want %q", name, got, err, want)
		}
	}
}

func TestTheKeysOfLaterGGUFsHaveTheirSay(t *testing.T) {
	bert := map[string]any{"model": "bert", "tokens": []string{"?", "▁e", "▁E", "▁é", "▁É"}, "bos_token_id": uint8(0), separatorRole + "_token_id": int64(0)}
	for want, changes := range []map[string]any{
		{}, {"normalizer.lowercase": false, "normalizer.strip_accents": true}, {"normalizer.strip_accents": false}, {"normalizer.lowercase": false},
	} {
		if got := encode(t, load(t, ggufOf(bert, changes)), "É"); got[1] != int32(want+1) {
			t.Errorf("%v: got %v, want the id %d", changes, got, want+1)
		}
	}
	t5 := map[string]any{"model": "t5", "tokens": []string{"é", "</s>", "?"}, "normalizer.nfc": true}
	if got := encode(t, load(t, ggufOf(t5, nil)), "e\u0301"); !slices.Equal(got, []int32{0, 1}) {
		t.Errorf("with NFC: got %v, want [0 1]", got)
	}
}

func TestAFileAsEditorsSaveIt(t *testing.T) {
	file := samples()["byte fallback"]
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+file)))
	want := encode(t, load(t, file), "a ab")
	for _, saved := range []string{"\ufeff" + file, strings.ReplaceAll(file, "\n", "\r\n") + "\r\n", string(wide)} {
		if got := encode(t, load(t, saved), "a ab"); !slices.Equal(got, want) {
			t.Errorf("%.20q: got %v, want %v", saved, got, want)
		}
	}
}

func TestWhatWeLackIsRefused(t *testing.T) {
	with := func(part string) string { return "{" + part + ", " + letterModel + "}" }
	llama := map[string]any{"model": "llama", "tokens": []string{"a", "b"}}
	for file, cause := range map[string]string{
		with(`"version": "3.0"`):                                                                                      `version: got "3.0"`,
		with(`"novelty": 1`):                                                                                          `the setting "novelty"`,
		with(`"pre_tokenizer": {"type": "UnicodeScripts"}`):                                                           `pre_tokenizer: type: got "UnicodeScripts"`,
		with(`"normalizer": {"type": "NFC", "strict": true}`):                                                         `normalizer: got the setting "strict"`,
		with(`"decoder": {"type": "Sequence", "decoders": [{"type": "Fuse", "x": 0}]}`):                               `decoders[0]: got the setting "x"`,
		with(`"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "a(?=bc)"}}`):                                   "more than one character",
		with(`"pre_tokenizer": {"type": "Punctuation", "behavior": "Sideways"}`):                                      `"Sideways"`,
		with(`"added_tokens": [{"content": "a", "sticky": true}]`):                                                    `"sticky"`,
		with(`"post_processor": {"type": "TemplateProcessing", "single": [], "pair": []}`):                            "the text A once",
		with(`"normalizer": {"type": "Sequence", "normalizers": [` + strings.Repeat(`{"type": "NFC"},`, 70) + `{}]}`): "limit of 64 parts",
		`{"model": {"dropout": 0.1, ` + pairVocab + `, "merges": []}}`:                                                "dropout",
		`{"model": {"vocab": {"` + strings.Repeat("a", maxToken+1) + `": 0}}}`:                                        "4097 bytes",
		ggufOf(llama, map[string]any{"model": "rwkv"}):                                                                `"rwkv"`,
		ggufOf(llama, map[string]any{"model": "gpt2", "pre": "kimi-k2"}):                                              `"kimi-k2"`,
		ggufOf(llama, map[string]any{"normalizer.nfc": true}):                                                         "normalizer.nfc",
		ggufOf(llama, map[string]any{"metaspace.prepend_scheme": "first"}):                                            "prepend_scheme",
	} {
		_, err := loadWith(t.Context(), file, nil)
		refused(t, err, base.Unsupported, cause)
	}
}

func TestADamagedFileIsRefused(t *testing.T) {
	with := func(part string) string { return "{" + part + ", " + letterModel + "}" }
	llama := map[string]any{"model": "llama", "tokens": []string{"a", "b"}}
	for file, cause := range map[string]string{
		"": "it is empty", "version https://git-lfs": `starts with "version https`, `{"vocab_size": 5}`: `it has no "model"`,
		`{"model": "bert"}`: "is no object", "{" + letterModel + "} x": "goes on after", "{" + letterModel + "," + letterModel + "}": "twice",
		`{"model": {"vocab": {}}}`: "at least one token", `{"model": {"vocab": {"a": -1}}}`: "the id -1", `{"model": {"vocab": {"a": 1e12}}}`: "want int",
		`{"model": {"vocab": {"a": 99999999}}}`: "want 0 to 4194303", `{"model": {"vocab": [["a"]]}}`: "a token and its score",
		"{\"model\": {\"vocab\": {\"\xff\": 0}}}":                                         "invalid UTF-8",
		`{"model": {"type": "BPE", "vocab": [["a", 0]]}}`:                                 "an object of ids",
		`{"model": {"unk_id": 1, "vocab": [["a", 0]]}}`:                                   "unk_id: got the id 1",
		`{"model": {` + pairVocab + `, "merges": ["b b"]}}`:                               `lacks the token "bb"`,
		`{"model": {` + pairVocab + `, "merges": ["ab"]}}`:                                "in merge 1",
		with(`"normalizer": {"type": "Strip", "strip_left": 1}`):                          "strip_left: got 1, want true or false",
		with(`"normalizer": {}`):                                                          "type: got nothing, want a string",
		with(`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/wAAAA=="}`): "cut short",
		with(`"padding": {"pad_id": 2}`):                                                  "pad_id: got the id 2",
		with(`"x": "` + strings.Repeat("a", 2*maxSetting) + `"`):                          "longer than the limit",
		ggufOf(nil, nil): "holds no tokenizer", ggufOf(llama, map[string]any{"tokens": nil}): "at least one",
		ggufOf(llama, map[string]any{"tokens": "a"}):                               "want a value of the type []string",
		ggufOf(llama, map[string]any{"scores": []float32{0}}):                      "one for each of the 2 tokens",
		ggufOf(llama, map[string]any{"scores": []float32{0, float32(math.NaN())}}): "NaN",
		ggufOf(llama, map[string]any{"token_type": []int32{1}}):                    "one for each of the 2 tokens",
		ggufOf(llama, map[string]any{"add_eos_token": true}):                       "eos_token_id",
		ggufOf(llama, map[string]any{"model": "gpt2", "merges": []string{"a b"}}):  "lacks the token that it makes",
	} {
		_, err := loadWith(t.Context(), file, nil)
		refused(t, err, base.InvalidArgument, cause)
	}
	for name, file := range samples() {
		for length := 0; length < len(file)-32; length += 7 {
			if _, err := loadWith(t.Context(), file[:length], nil); !errors.Is(err, base.InvalidArgument) {
				t.Fatalf("%s, cut to %d bytes: got %v, want invalid_argument", name, length, err)
			}
		}
	}
}

func TestBadInputIsRefused(t *testing.T) {
	tok := load(t, samples()["WordPiece"])
	_, err := tok.Encode(t.Context(), "a\ufffd\xe9", Options{}, nil)
	refused(t, err, base.InvalidArgument, "0xE9 at offset 4")
	_, err = tok.Batch(t.Context(), [][]string{{"a"}, {"a", "\xff"}}, 1, 0, Options{}, nil)
	refused(t, err, base.InvalidArgument, `item 2: the text is not UTF-8: it has the byte 0xFF at offset 0 of "\xff"`)
	_, err = tok.Batch(t.Context(), [][]string{{"a", "a"}}, 1, 2, Options{}, nil)
	refused(t, err, base.InvalidArgument, "at least the 3 special tokens")
	_, err = tok.Decode(t.Context(), []int32{5}, false, nil)
	refused(t, err, base.InvalidArgument, "the id 5, want 0 to 4")
	for _, model := range []string{`"vocab": [["a", 0]]`, `"vocab": {"a": 0}, "unk_token": "?"`, `"vocab": {"a": 0}, "unk_token": "?", "merges": []`} {
		_, err = load(t, `{"model": {`+model+`}}`).Encode(t.Context(), "b", Options{}, nil)
		refused(t, err, base.InvalidArgument, `no token for "b"`)
	}
}

// hardTexts are what takes a careless tokenizer time by the square of their length.
func hardTexts(size int) (texts []string) {
	for _, unit := range []string{"a", "ab", "b", " ", " \n", "é", "\u0301\u0323", "<s> ", "<s", "🇩", "▁", "1"} {
		texts = append(texts, strings.Repeat(unit, size/len(unit))+"x")
	}
	return texts
}

func TestWorkAndMemoryAreLinearInTheText(t *testing.T) {
	for name, file := range samples() {
		tok := load(t, file)
		cost := func(text string) (steps int, bytes int64) {
			w := tok.begin(t.Context(), func(n int64) error {
				bytes += n
				return nil
			})
			w.encode(text)
			return w.steps, bytes
		}
		long := hardTexts(1 << 16)
		for i, text := range hardTexts(1 << 14) {
			steps, bytes := cost(text)
			if moreSteps, moreBytes := cost(long[i]); moreSteps > 5*steps || moreBytes > 5*bytes+1<<16 {
				t.Errorf("%s: %.8q takes %d steps and %d bytes, and at four times the length %d and %d", name, text, steps, bytes, moreSteps, moreBytes)
			}
		}
	}
}

// countdown is a context that ends once it has been asked so often.
type countdown struct {
	context.Context
	left *int
}

func (c countdown) Err() error {
	if *c.left--; *c.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestALongCallHeedsItsContextAndItsMemory(t *testing.T) {
	text, ids := strings.Repeat("ab", 1<<18), slices.Repeat([]int32{3}, 1<<16)
	for name, file := range samples() {
		tok := load(t, file)
		want := encode(t, tok, "ab a")
		for _, call := range []func(context.Context, Hold) error{
			func(ctx context.Context, hold Hold) error { return second(tok.Encode(ctx, text, Options{}, hold)) },
			func(ctx context.Context, hold Hold) error {
				return second(tok.Batch(ctx, [][]string{{text}}, 0, 0, Options{}, hold))
			},
			func(ctx context.Context, hold Hold) error { return second(tok.Decode(ctx, ids, false, hold)) },
		} {
			refused(t, call(countdown{t.Context(), new(5)}, nil), base.Timeout, "time limit")
			refused(t, call(t.Context(), func(int64) error { return base.OutOfMemory }), base.OutOfMemory, "")
			var held int64
			allocated := allocations(func() {
				_ = call(t.Context(), func(n int64) error {
					held += n
					return nil
				})
			})
			if allocated > 3*held {
				t.Errorf("%s: allocated %d bytes, but asked for %d", name, allocated, held)
			}
		}
		if got := encode(t, tok, "ab a"); !slices.Equal(got, want) {
			t.Errorf("%s: got %v after the calls that were stopped, want %v", name, got, want)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func allocations(f func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestLoadingHeedsThemAndSizeIsNearTheTruth(t *testing.T) {
	var scored strings.Builder
	tokens := make([]string, 100_000)
	for i := range tokens {
		tokens[i] = fmt.Sprint(i * 7)
		fmt.Fprintf(&scored, `["%s", -1],`, tokens[i])
	}
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, file := range []string{`{"model": {"vocab": [` + scored.String() + `["a", 0]]}}`, ggufOf(map[string]any{"model": "llama", "tokens": tokens}, nil)} {
		refused(t, second(loadWith(countdown{t.Context(), new(60)}, file, nil)), base.Timeout, "cannot load file")
		refused(t, second(loadWith(t.Context(), file, func(int64) error { return base.OutOfMemory })), base.OutOfMemory, "cannot load file")
		before := live()
		tok := load(t, file)
		encode(t, tok, "7")
		if truth := live() - before; tok.Size() < truth*3/4 || tok.Size() > truth*3/2 {
			t.Errorf("got the size %d, want about %d", tok.Size(), truth)
		}
		runtime.KeepAlive(file)
	}
}

// The words are enough to fill the cache several times, in each of its parts.
func TestTheCacheChangesNothingAcrossGoroutines(t *testing.T) {
	tok := load(t, samples()["byte-level"])
	var group sync.WaitGroup
	for seed := range uint64(3) {
		group.Go(func() {
			r, w := rand.New(rand.NewPCG(seed, 0)), &work{Tokenizer: tok, meter: meter{ctx: t.Context()}}
			for range 30 {
				var text []byte
				for w.ids = w.ids[:0]; len(text) < 50_000; {
					word := []byte{' '}
					for range 1 + r.IntN(20<<seed) {
						word = append(word, "aab"[r.IntN(3)])
					}
					tok.model.encode(w, string(word))
					text = append(text, word...)
				}
				if !slices.Equal(encode(t, tok, string(text)), w.ids) {
					t.Error("the ids of a text are not those of its words")
					return
				}
			}
		})
	}
	group.Wait()
}

func TestAllWaysOfMergingAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	l := &loader{Tokenizer: new(Tokenizer)}
	w := &work{meter: meter{ctx: t.Context()}}
	for range 2000 {
		m, symbols := l.newBPE(20, false), make([]int32, r.IntN(5*fewSymbols)>>r.IntN(4))
		for range 20 {
			m.pairs.set(r.Int32N(6), r.Int32N(6), merge{1 + r.Uint32N(5), r.Int32N(6)})
		}
		for i := range symbols {
			symbols[i] = r.Int32N(4)
		}
		whole := slices.Clone(symbols)
		m.mergeMany(w, whole)
		if got, want := m.merged(w, slices.Clone(symbols)), withoutGaps(whole); !slices.Equal(got, want) {
			t.Fatalf("%v becomes %v, want %v", symbols, got, want)
		}
	}
}

func TestNormalFormsAreUnicodes(t *testing.T) {
	r, w := rand.New(rand.NewPCG(1, 1)), &work{meter: meter{ctx: t.Context()}}
	chars := []rune("ae<ÅẛϓΩﬁ㈱각가\u1100\u1161\u11a8\u0301\u0323\u0338\u0344\u0958\u09c7\u09be\u0f73ｶﾞ")
	for _, form := range []norm.Form{norm.NFC, norm.NFD, norm.NFKC, norm.NFKD} {
		for range 20 {
			text := make([]rune, 3*chunk)
			for i := range text {
				text[i] = chars[3+r.IntN(len(chars)-3)]
			}
			for _, text := range []string{string(text), strings.ReplaceAll(string(text), "Å", "ae<")} {
				if got, want := string(normalForm(form)(w, nil, text)), form.String(text); got != want {
					t.Fatalf("form %d of %+q differs", form, text)
				}
			}
		}
	}
	long := "a" + strings.Repeat("\u0301", 40) + "\u0323"
	if got, want := string(normalForm(norm.NFC)(w, nil, long)), "ạ"+strings.Repeat("\u0301", 40); got != want {
		t.Errorf("got %+q for a long run of marks, want %+q", got, want)
	}
}
