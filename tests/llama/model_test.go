package llama

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gorun-gpu/gorun/internal/rig"
)

// header starts a checkpoint.
type header struct{ Dim, Hidden, Layers, Heads, KVHeads, Vocabulary, Context int32 }

// model is a Llama 2 in float64, with weights that float32 holds. Each kind is a list over the layers.
type model struct {
	header
	checkpoint                                                     []byte
	embedding, attentionNorm, wq, wk, wv, wo, feedNorm, w1, w2, w3 [][]float64
	finalNorm, classifier                                          [][]float64
}

func encode(data []byte, values ...any) []byte {
	for _, v := range values {
		data = rig.Must(binary.Append(data, binary.LittleEndian, v))
	}
	return data
}

func randomModel(h header, seed uint64) *model {
	m, rng := &model{header: h, checkpoint: encode(nil, h)}, rand.New(rand.NewPCG(seed, 0))
	next := func(count, size int32, mean, spread float64) (list [][]float64) {
		for range count {
			values := make([]float64, size)
			for i := range values {
				v := float32(mean + spread*rng.NormFloat64())
				values[i], m.checkpoint = float64(v), encode(m.checkpoint, v)
			}
			list = append(list, values)
		}
		return list
	}
	matrices := func(rows, columns int32) [][]float64 {
		return next(h.Layers, rows*columns, 0, 1.5/math.Sqrt(float64(columns)))
	}
	norms := func(count int32) [][]float64 { return next(count, h.Dim, 1, 0.3) }
	kvDim, table := h.Dim/h.Heads*h.KVHeads, h.Dim*max(h.Vocabulary, -h.Vocabulary)
	m.embedding, m.attentionNorm = next(1, table, 0, 0.2), norms(h.Layers)
	m.wq, m.wk, m.wv, m.wo = matrices(h.Dim, h.Dim), matrices(kvDim, h.Dim), matrices(kvDim, h.Dim), matrices(h.Dim, h.Dim)
	m.feedNorm = norms(h.Layers)
	m.w1, m.w2, m.w3 = matrices(h.Hidden, h.Dim), matrices(h.Dim, h.Hidden), matrices(h.Hidden, h.Dim)
	m.finalNorm, m.classifier = norms(1), m.embedding
	next(h.Context, h.Dim/h.Heads, 0, 100) // the unused tail
	if h.Vocabulary < 0 {
		m.classifier = next(1, table, 0, 0.2)
	}
	return m
}

func dot(a, b []float64) (sum float64) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func linear(w, x []float64) (y []float64) {
	for row := range slices.Chunk(w, len(x)) {
		y = append(y, dot(row, x))
	}
	return y
}

func addScaled(y, x []float64, scale float64) {
	for i := range y {
		y[i] += scale * x[i]
	}
}

func normalize(x, w []float64) []float64 {
	y, root := make([]float64, len(x)), math.Sqrt(dot(x, x)/float64(len(x))+1e-5)
	for i := range y {
		y[i] = w[i] * x[i] / root
	}
	return y
}

func rotate(x []float64, position, headSize int) []float64 {
	for i := 0; i < len(x); i += 2 {
		sin, cos := math.Sincos(float64(position) * math.Pow(10000, -float64(i%headSize)/float64(headSize)))
		x[i], x[i+1] = x[i]*cos-x[i+1]*sin, x[i]*sin+x[i+1]*cos
	}
	return x
}

func (m *model) attend(query []float64, keys, values [][]float64) (out []float64) {
	size := int(m.Dim / m.Heads)
	for head := range int(m.Heads) {
		kv := head / int(m.Heads/m.KVHeads) * size
		sum, total := make([]float64, size), 0.0
		for t, key := range keys {
			weight := math.Exp(dot(query[head*size:][:size], key[kv:]) / math.Sqrt(float64(size)))
			addScaled(sum, values[t][kv:], weight)
			total += weight
		}
		for _, v := range sum {
			out = append(out, v/total)
		}
	}
	return out
}

// generate returns the story, and the least lead that a chosen token had over the next best.
func (m *model) generate(steps int) (story []int, lead float64) {
	keys, values := make([][][]float64, m.Layers), make([][][]float64, m.Layers)
	dim, size, token, lead := int(m.Dim), int(m.Dim/m.Heads), 1, math.Inf(1)
	for position := range steps {
		x := slices.Clone(m.embedding[0][token*dim:][:dim])
		for l := range m.Layers {
			in := normalize(x, m.attentionNorm[l])
			keys[l], values[l] = append(keys[l], rotate(linear(m.wk[l], in), position, size)), append(values[l], linear(m.wv[l], in))
			addScaled(x, linear(m.wo[l], m.attend(rotate(linear(m.wq[l], in), position, size), keys[l], values[l])), 1)
			in = normalize(x, m.feedNorm[l])
			hidden := linear(m.w3[l], in)
			for i, gate := range linear(m.w1[l], in) {
				hidden[i] *= gate / (1 + math.Exp(-gate))
			}
			addScaled(x, linear(m.w2[l], hidden), 1)
		}
		logits := linear(m.classifier[0], normalize(x, m.finalNorm[0]))
		token = slices.Index(logits, slices.Max(logits))
		lead = min(lead, logits[token]-slices.Max(slices.Delete(slices.Clone(logits), token, token+1)))
		if token == 1 {
			break
		}
		story = append(story, token)
	}
	return story, lead
}

// piece returns a token as the tokenizer stores it and as it prints. Every third is a byte.
func piece(token int) (stored, printed string) {
	if b := byte(5 * token); token%3 == 0 {
		return fmt.Sprintf("<0x%02X>", b), string([]byte{b})
	}
	text := fmt.Sprintf(" %%é%d", token)
	return text, text
}

func (m *model) tokenizer() []byte {
	data := encode(nil, int32(16))
	for token := range int(max(m.Vocabulary, -m.Vocabulary)) {
		stored, _ := piece(token)
		data = encode(data, float32(token), int32(len(stored)), []byte(stored))
	}
	return data
}

func decode(story []int) string {
	var text []byte
	for i, token := range story {
		stored, printed := piece(token)
		if text = append(text, printed...); i == 0 && stored == printed {
			text = bytes.TrimPrefix(text, []byte(" "))
		}
	}
	return string(text)
}
