// Package measure samples a benchmark, keeps baselines, and judges one against
// the other.
package measure

import (
	"math"
	"slices"
	"time"

	"golang.org/x/perf/benchmath"

	"github.com/gorun-gpu/gorun/internal/suite/report"
	"github.com/gorun-gpu/gorun/internal/system"
)

const (
	// A sample is long enough for the cost of timing it to be lost in it.
	sampleTime = 2 * time.Millisecond
	warmUp     = 50 * time.Millisecond
	maxCalls   = 1 << 24

	// Sampling ends at enoughSamples if the spread is low, and otherwise when the
	// budget is spent, though never before minSamples.
	minSamples, enoughSamples, maxSamples = 10, 20, 200
	lowSpread                             = 0.01
	budget                                = time.Second

	// tickWait is the longest that a card's energy counter is waited for.
	tickWait = 300 * time.Millisecond
)

// Subject is a benchmark on a device.
type Subject struct {
	// Time makes that many calls, waits for their work, and returns its seconds.
	Time func(calls int) (float64, error)
	// Chill, if set, empties the caches. It comes before each sample, which is then one call.
	Chill func() error
	// Telemetry is nil where there is none. Another goroutine calls it during Time.
	Telemetry func() (map[string]float64, error)
	// Machine is nil for a device with cores of its own.
	Machine Machine
	// Bytes and Flops are those of one call, or 0.
	Bytes, Flops float64
}

// sampler counts the seconds that its subject has run for, which are the clock
// that ends each stage.
type sampler struct {
	Subject
	calls int
	spent float64
}

// Measure warms the subject up and samples it until the noise is low.
func Measure(subject Subject) (*report.Measurement, error) {
	s := &sampler{Subject: subject, calls: 1}
	// The first call may compile, and does not count.
	if _, err := s.Time(1); err != nil {
		return nil, err
	}
	tick := s.watch()
	if err := s.warmUp(); err != nil {
		return nil, err
	}
	before, err := s.busyUntil(tick)
	if err != nil {
		return nil, err
	}
	if s.Chill != nil {
		s.calls = 1
	}
	m, err := s.collect()
	if err != nil {
		return nil, err
	}
	after, err := s.busyUntil(s.watch())
	if err != nil {
		return nil, err
	}
	m.BytesPerSecond, m.FlopsPerSecond = s.Bytes/m.Median, s.Flops/m.Median
	m.SMClock, m.MemoryClock = after.figures["sm_clock"], after.figures["memory_clock"]
	if before.ticked && after.ticked && s.Chill == nil { // else the power is mostly that of chilling
		watts := (after.figures["energy"] - before.figures["energy"]) / after.at.Sub(before.at).Seconds()
		m.Joules = max(watts*m.Median, 0)
	}
	return m, nil
}

// collect takes the samples that count.
func (s *sampler) collect() (*report.Measurement, error) {
	m, next := &report.Measurement{Calls: s.calls, Cold: s.Chill != nil}, s.sample
	var paces paces
	if s.Machine != nil {
		next = func() (float64, error) { return paces.beside(s.Machine, s.calls, s.sample) }
	}
	for start := s.spent; !settled(m, s.spent-start); m.Median, m.Spread = summarize(m.Samples) {
		if s.Chill != nil {
			began := system.Now()
			if err := s.Chill(); err != nil {
				return nil, err
			}
			s.spent += system.Since(began).Seconds()
		}
		sample, err := next()
		if err != nil {
			return nil, err
		}
		m.Samples = append(m.Samples, sample)
	}
	if s.Machine != nil {
		m.Machine = paces.summary()
	}
	return m, nil
}

func settled(m *report.Measurement, spent float64) bool {
	n := len(m.Samples)
	return n >= maxSamples || n >= enoughSamples && m.Spread <= lowSpread || n >= minSamples && spent >= budget.Seconds()
}

// sample returns the seconds of one call, which are never 0.
func (s *sampler) sample() (float64, error) {
	seconds, err := s.Time(s.calls)
	seconds = max(seconds, 1e-9)
	s.spent += seconds
	return seconds / float64(s.calls), err
}

// warmUp finds how many calls make a sample.
func (s *sampler) warmUp() error {
	// The best time decides, so that one stall cannot leave the samples short.
	best := math.Inf(1)
	for round := range maxSamples {
		each, err := s.sample()
		if err != nil {
			return err
		}
		best = min(best, each)
		want := int(min(math.Ceil(sampleTime.Seconds()/best), maxCalls))
		if s.spent >= warmUp.Seconds() && want <= s.calls+s.calls/4 && round > 0 {
			break
		}
		s.calls = min(want, 100*s.calls)
	}
	return nil
}

// reading is the card's telemetry at one moment.
type reading struct {
	figures map[string]float64
	at      time.Time
	// ticked is set when the energy counter has only just moved.
	ticked bool
}

// watch sends a reading when the energy counter next moves. It moves a few times a
// second, so only readings taken just then give the right power.
func (s *sampler) watch() <-chan reading {
	tick := make(chan reading, 1)
	if s.Telemetry == nil {
		close(tick)
	} else {
		go func() { tick <- awaitTick(s.Telemetry) }()
	}
	return tick
}

// busyUntil keeps the device at work, and drops the samples, which reading the
// telemetry may disturb.
func (s *sampler) busyUntil(tick <-chan reading) (reading, error) {
	for {
		select {
		case r := <-tick:
			return r, nil
		default:
		}
		if _, err := s.sample(); err != nil {
			return reading{}, err
		}
	}
}

func awaitTick(telemetry func() (map[string]float64, error)) reading {
	first, err := telemetry()
	r := reading{figures: first}
	if _, counts := first["energy"]; err != nil || !counts {
		return r
	}
	for deadline := system.Now().Add(tickWait); !r.ticked && system.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
		figures, err := telemetry()
		if err != nil {
			break
		}
		r = reading{figures, system.Now(), figures["energy"] > first["energy"]}
	}
	return r
}

func newSample(values []float64) *benchmath.Sample {
	return benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
}

// locate returns the median and its 95% interval. With too few samples for an
// interval, their range stands in.
func locate(samples []float64) (median float64, within report.Interval) {
	s := benchmath.AssumeNothing.Summary(newSample(samples), 0.95)
	return s.Center, report.Interval{Low: max(s.Lo, slices.Min(samples)), High: min(s.Hi, slices.Max(samples))}
}

// summarize returns the median, and how far its interval reaches as a share of it.
func summarize(samples []float64) (median, spread float64) {
	median, within := locate(samples)
	return median, max(within.High-median, median-within.Low) / median
}
