package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gorun-gpu/gorun/runtime"
	"github.com/gorun-gpu/gorun/runtime/model"
	"github.com/gorun-gpu/gorun/runtime/ops"
)

// A batch has at most so many texts, of so many tokens each.
const mostRows, mostTokens = 32, 512

// job is one text that waits for its embedding.
type job struct {
	ctx    context.Context
	ids    []int32
	vector []float32
	done   chan error
}

// tenant has one graph, with the model and the pooling, for a batch of any size and length.
type tenant struct {
	key     string
	graph   *runtime.Graph
	inputs  []model.Port
	admit   sync.Mutex
	queue   chan *job
	batches atomic.Int64
}

func newTenant(ctx context.Context, m *model.Model, key string, queue int) (*tenant, error) {
	g, err := m.Device().NewGraph("embeddings")
	if err != nil {
		return nil, err
	}
	rows, rowsErr := g.Dim("rows", mostRows)
	length, lengthErr := g.DimBetween("length", 1, mostTokens)
	err = errors.Join(rowsErr, lengthErr)
	inputs := map[string]any{}
	for _, port := range m.Inputs() {
		if err == nil {
			inputs[port.Name], err = g.Input(port.Name, runtime.I64, rows, length)
		}
	}
	mask, _ := inputs["attention_mask"].(*runtime.Tensor)
	if err != nil || mask == nil {
		return nil, errors.Join(err, errors.New("want a model with the input attention_mask"))
	}
	outputs, err := m.Add(ctx, g, inputs)
	if err != nil {
		return nil, err
	}
	// The embedding is the mean of the tokens', scaled to the length 1.
	tokens := ops.Cast(ops.Of(ctx, outputs[m.Outputs()[0].Name]), runtime.F32)
	sum := ops.Sum(ops.Where(ops.Reshape(ops.Of(ctx, mask), ops.Shape{rows, length, 1}), tokens, ops.Number(0)), ops.WithAxis(1))
	if err := ops.Mul(sum, ops.Rsqrt(ops.Sum(ops.Mul(sum, sum), ops.WithAxis(1), ops.WithKeepDims(true)))).Output("vectors"); err != nil {
		return nil, err
	}
	return &tenant{key: key, graph: g, inputs: m.Inputs(), queue: make(chan *job, queue)}, g.Compile(ctx, runtime.CompileOptions{})
}

func (t *tenant) hasRoom(texts int) bool { return len(t.queue)+texts <= cap(t.queue) }

// submit queues all the jobs, or none of them.
func (t *tenant) submit(jobs []*job) bool {
	t.admit.Lock()
	defer t.admit.Unlock()
	if !t.hasRoom(len(jobs)) {
		return false
	}
	for _, j := range jobs {
		t.queue <- j
	}
	return true
}

// work waits for no batch to fill. The texts that came while one ran are the next.
func (t *tenant) work(ctx context.Context) {
	for {
		var batch []*job
		select {
		case <-ctx.Done():
			return
		case first := <-t.queue:
			batch = append(batch, first)
		}
		for len(batch) < mostRows && len(t.queue) > 0 {
			batch = append(batch, <-t.queue)
		}
		if batch = slices.DeleteFunc(batch, func(j *job) bool { return j.ctx.Err() != nil }); len(batch) == 0 {
			continue
		}
		err := t.embed(ctx, batch)
		t.batches.Add(1)
		for _, j := range batch {
			j.done <- err
		}
	}
}

func (t *tenant) embed(ctx context.Context, batch []*job) error {
	dev, length := t.graph.Device(), 0
	for _, j := range batch {
		length = max(length, len(j.ids))
	}
	named := map[string]any{}
	for _, port := range t.inputs {
		data := make([]int64, len(batch)*length)
		for row, j := range batch {
			for i, id := range j.ids {
				switch port.Name {
				case "input_ids":
					data[row*length+i] = int64(id)
				case "attention_mask":
					data[row*length+i] = 1
				}
			}
		}
		b, err := runtime.Upload(ctx, dev, data, len(batch), length)
		if err != nil {
			return err
		}
		defer b.Free()
		named[port.Name] = b
	}
	stream, err := dev.Stream()
	if err != nil {
		return err
	}
	outputs, err := stream.Run(ctx, t.graph, named)
	if err != nil {
		return err
	}
	defer outputs["vectors"].Free()
	all, err := runtime.Read[float32](ctx, outputs["vectors"])
	for row, j := range batch {
		width := len(all) / len(batch)
		j.vector = all[row*width:][:width]
	}
	return err
}
