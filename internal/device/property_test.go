package device_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// pair is a buffer or a view, with what running the commands one by one leaves in it.
type pair struct {
	buf   *runtime.Buffer
	model []uint32
}

// player makes random commands on two virtual devices of one card.
type player struct {
	t       *testing.T
	rng     *rand.Rand
	devices []*runtime.Device
	streams [][]*runtime.Stream // by device
	// memories has, for each allocation, its buffer on each device.
	memories [][]pair
	graphs   []*runtime.Graph // by device: y = mix(y, x + 1) over graphLen
	dev      int              // the device of the present command
}

const graphLen = 40

func newPlayer(t *testing.T, devices []*runtime.Device, seed uint64) *player {
	p := &player{t: t, rng: rand.New(rand.NewPCG(seed, 0)), devices: devices}
	for _, d := range devices {
		p.streams = append(p.streams, []*runtime.Stream{must(d.Stream()), newStream(d), newStream(d)})
		g := must(d.NewGraph(""))
		x, temp := must(g.Input("x", runtime.U32, graphLen)), must(g.Temp(runtime.TempOptions{}, runtime.U32, graphLen))
		rig.Check(g.Launch(ctx, add, runtime.Threads(graphLen), temp, x, 1))
		rig.Check(g.Launch(ctx, mix, runtime.Threads(graphLen), must(g.Output("y", runtime.U32, graphLen)), temp, must(g.Scalar("salt", runtime.U32))))
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		p.graphs = append(p.graphs, g)
	}
	for range 4 {
		p.memories = append(p.memories, p.allocate())
	}
	return p
}

func (p *player) allocate() []pair {
	n := graphLen + p.rng.IntN(600)
	if p.rng.IntN(6) == 0 {
		n += 20000
	}
	memory := []runtime.MemoryType{runtime.MemoryDefault, runtime.MemoryDefault, runtime.MemoryHost, runtime.MemoryP2P}[p.rng.IntN(4)]
	own := must(must(p.devices[0].Alloc(ctx, int64(4*n), memory)).View(0, []int{n}, runtime.U32))
	pairs := []pair{{own, make([]uint32, n)}}
	for _, d := range p.devices[1:] {
		pairs = append(pairs, pair{must(d.Import(own, runtime.ImportOptions{})), pairs[0].model})
	}
	return pairs
}

func (p *player) stream() *runtime.Stream { return p.streams[p.dev][p.rng.IntN(3)] }

// view returns n elements of a memory, and where they start.
func (p *player) view(memory, n int) (pair, int) {
	whole := p.memories[memory][p.dev]
	at := p.rng.IntN(len(whole.model) - n + 1)
	return pair{must(whole.buf.View(at, []int{n}, 0)), whole.model[at : at+n]}, at
}

// views returns two of one length, and whether they overlap without being the same.
func (p *player) views(n int) (a, b pair, overlap bool) {
	i, j := p.rng.IntN(len(p.memories)), p.rng.IntN(len(p.memories))
	if n < 0 {
		n = p.rng.IntN(min(len(p.memories[i][0].model), len(p.memories[j][0].model)) + 1)
	}
	a, atA := p.view(i, n)
	b, atB := p.view(j, n)
	return a, b, i == j && atA != atB && max(atA, atB) < min(atA, atB)+n
}

func (p *player) compare(v pair) {
	if got := must(runtime.Read[uint32](ctx, v.buf)); !slices.Equal(got, v.model) {
		p.t.Fatalf("a buffer of %d elements differs from running the commands one by one", len(got))
	}
}

func (p *player) step() {
	if p.dev = 0; p.rng.IntN(8) == 0 {
		p.dev = p.rng.IntN(len(p.devices))
	}
	y, x, overlap := p.views(-1)
	salt := p.rng.Uint32()
	switch choice := p.rng.IntN(20); {
	case choice < 8 && !overlap:
		rig.Check(p.stream().Launch(ctx, mix, runtime.Threads(len(y.model)), y.buf, x.buf, salt))
		for i := range y.model {
			y.model[i] = y.model[i]*31 + x.model[i]*7 + salt
		}
	case choice < 10:
		rig.Check(p.stream().Copy(ctx, y.buf, x.buf))
		copy(y.model, x.model)
	case choice < 12:
		y, x, _ = p.views(graphLen)
		must(p.stream().Run(ctx, p.graphs[p.dev], map[string]any{"x": x.buf, "y": y.buf, "salt": salt}))
		for i, v := range slices.Clone(x.model) {
			y.model[i] = y.model[i]*31 + (v+1)*7 + salt
		}
	case choice < 14:
		data := make([]uint32, len(y.model))
		for i := range data {
			data[i] = p.rng.Uint32()
		}
		rig.Check(runtime.Write(ctx, y.buf, 0, data))
		copy(y.model, data)
		clear(data)
	case choice < 16:
		p.fill(y)
	case choice == 16:
		p.compare(y)
	case choice == 17:
		i := p.rng.IntN(len(p.memories))
		for _, on := range p.memories[i] {
			(*device.Buffer)(on.buf).Owner().Free()
		}
		p.memories[i] = p.allocate()
	case choice == 18:
		event := must(p.stream().Record(ctx))
		p.dev = p.rng.IntN(len(p.devices))
		rig.Check(p.stream().Wait(ctx, event))
		event.Free()
	default:
		p.streams[p.dev][2].Free()
		p.streams[p.dev][2] = newStream(p.devices[p.dev])
	}
}

// fill fills some bytes of y, as elements of any width.
func (p *player) fill(y pair) {
	bytes := must(binary.Append(nil, binary.LittleEndian, y.model))
	dtype := []runtime.DType{runtime.U8, runtime.U16, runtime.U32, runtime.U64}[p.rng.IntN(4)]
	at, value := p.rng.IntN(len(bytes)+1), p.rng.Uint64()>>(64-8*dtype.Size())
	n := p.rng.IntN((len(bytes)-at)/dtype.Size() + 1)
	part, err := must(y.buf.View(0, []int{len(bytes)}, runtime.U8)).View(at, []int{n}, dtype)
	if err != nil {
		return // not aligned
	}
	rig.Check(part.Fill(ctx, value))
	for i := range n {
		base.PutBits(dtype, bytes[at+i*dtype.Size():], value)
	}
	must(binary.Decode(bytes, binary.LittleEndian, y.model))
}

func (p *player) play(steps int) {
	for range steps {
		p.step()
	}
	for _, memory := range p.memories {
		for _, on := range memory {
			p.compare(on)
			(*device.Buffer)(on.buf).Owner().Free()
		}
	}
	for _, g := range p.graphs {
		g.Free()
	}
}

func TestResultsAreThoseOfRunningTheCommandsOneByOne(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		// A small limit makes the pool reuse memory that is still in flight.
		cfg.VirtualDevices = []config.VirtualDevice{{MemoryLimit: 600 << 10}, {MemoryLimit: 600 << 10}}
		devices := rig.Open(t, cfg).Devices()
		for seed := range uint64(12) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				newPlayer(t, devices[:1+seed/6], seed).play(400)
				if used(devices[0]) != 0 || used(devices[1]) != 0 {
					t.Fatalf("%d and %d bytes are still in use", used(devices[0]), used(devices[1]))
				}
			})
		}
	})
}

func TestAnyGoroutineMayCallAnything(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		cfg.VirtualPerPhysical, cfg.StaticMemoryPolicy = 3, 2
		devices := rig.Open(t, cfg).Devices()
		var players sync.WaitGroup
		for seed := range 8 {
			players.Go(func() {
				mine := [][]*runtime.Device{devices[:1], devices[:2], devices[2:], {devices[1], devices[0]}}[seed%4]
				newPlayer(t, mine, uint64(100+seed)).play(200)
			})
		}
		players.Wait()
		for _, d := range devices {
			if used(d) != 0 {
				t.Errorf("%s still has %d bytes in use", d, used(d))
			}
		}
	})
}
