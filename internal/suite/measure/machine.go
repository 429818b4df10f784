package measure

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/suite/report"
	"github.com/gorun-gpu/gorun/internal/system"
)

// longestPace bounds each timing of the machine after a sample.
const longestPace = 50 * time.Millisecond

// Machine watches the cores that a software device shares with all else.
type Machine interface {
	// Pace repeats a fixed piece of work, which is no part of gorun or of a benchmark,
	// on so many cores for about so long. It returns how many pieces were done.
	Pace(span time.Duration, cores int) (pieces int, seconds float64)
	// ProcessorTime is that of the whole process so far, in seconds.
	ProcessorTime() float64
}

// paces holds what is measured beside each sample.
type paces struct{ oneCore, allCores, pieceCPU, callCPU []float64 }

// beside takes a sample of so many calls, and then times the machine. Work of the
// sample's own length is as likely as it to be interrupted.
func (p *paces) beside(m Machine, calls int, sample func() (float64, error)) (float64, error) {
	start := m.ProcessorTime()
	each, err := sample()
	if err != nil {
		return 0, err
	}
	sampled := m.ProcessorTime()
	p.callCPU = append(p.callCPU, (sampled-start)/float64(calls))
	span := min(time.Duration(each*float64(calls)*float64(time.Second)), longestPace)
	pieces, seconds := m.Pace(span, 1)
	p.pieceCPU = append(p.pieceCPU, (m.ProcessorTime()-sampled)/float64(pieces))
	p.oneCore = append(p.oneCore, seconds/float64(pieces))
	pieces, seconds = m.Pace(span, runtime.GOMAXPROCS(0))
	p.allCores = append(p.allCores, seconds/float64(pieces))
	return each, nil
}

func (p *paces) summary() *report.Machine {
	within := func(samples []float64) report.Interval {
		_, interval := locate(samples)
		return interval
	}
	return &report.Machine{OneCore: within(p.oneCore), AllCores: within(p.allCores), PieceCPU: within(p.pieceCPU), CallCPU: within(p.callCPU)}
}

// drift returns the share of time that the machine may have added to a benchmark
// which takes ratio times as long as it did. A faster machine tightens nothing, since
// a benchmark that waits gains nothing by it.
func drift(was, is *report.Machine, ratio float64) float64 {
	if was == nil || is == nil {
		return 0
	}
	pace := max(allowance(was.OneCore.Low, is.OneCore.High), allowance(was.AllCores.Low, is.AllCores.High))
	// On a crowded machine the pace could excuse anything. More work in a call shows
	// in its processor time, and that much is never drift.
	if min(was.CallCPU.Low, was.PieceCPU.Low) > 0 {
		pace = max(pace, allowance(was.PieceCPU.Low, is.PieceCPU.High))
		ratio /= max(1, is.CallCPU.Low/was.CallCPU.High/allowance(was.PieceCPU.Low, is.PieceCPU.Low))
	}
	return max(0, min(ratio, pace)-1)
}

// allowance counts the piece's slowdown twice, since a neighbour costs other code
// more: where the piece lost 60% to 70%, kernels and Lua loops lost 80% to 130%.
func allowance(was, is float64) float64 { return 1 + 2*max(0, is/was-1) }

// ThisMachine is the one that the process runs on.
type ThisMachine struct{}

// ProcessorTime implements Machine.
func (ThisMachine) ProcessorTime() float64 { return processorTime().Seconds() }

// Pace implements Machine.
func (ThisMachine) Pace(span time.Duration, cores int) (int, float64) {
	var pieces atomic.Int64
	start := system.Now()
	work := func() {
		var done int64
		for ; done == 0 || system.Since(start) < span; done++ {
			piece()
		}
		pieces.Add(done)
	}
	var wg sync.WaitGroup
	for range cores - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
	return int(pieces.Load()), system.Since(start).Seconds()
}

// piece calls, branches and moves memory, as an interpreter does. Baselines hold its
// times, so it must not change.
func piece() {
	var keys [256]uint32
	for i := range keys {
		keys[i] = uint32(i) * 2654435761
	}
	slices.SortFunc(keys[:], func(a, b uint32) int { return int(a>>1) - int(b>>1) })
}
