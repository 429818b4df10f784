package tune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/cache"
	"github.com/gorun-gpu/gorun/internal/system"
)

// Every choice gets one round of samples. Those near the best get more, in turns, so that
// a stall or a change of the card's clock does not decide.
const (
	sampleSeconds   = 1e-3
	samplesInRound  = 5
	maxCalls        = 1 << 16
	finalists       = 8
	finalistsWithin = 1.25
	finalRounds     = 3
	// Under Vulkan a card lowers its clocks while it idles. So a choice that took longIdle to make first runs for as long again, up to mostWarmUp.
	longIdle, mostWarmUp = 0.05, 0.3
	// maxReason bounds what is kept of a choice's error.
	maxReason = 1000
)

// Candidate is a choice that has been made ready, and has run once.
type Candidate struct {
	// Work stands for what it launched, and is the same in every process for the same work.
	Work string
	// Time makes that many calls, and returns their seconds.
	Time func(calls int) (float64, error)
}

// Problem is a search for the fastest of some choices.
type Problem struct {
	// Key holds all that the answer depends on, apart from Choices and the best one's Work.
	Key     []string
	Choices []Choice
	// With makes a choice ready, calls use, and frees what it made. It does not call use
	// for a choice that is to be left out.
	With func(choice Choice, use func(Candidate) error) error
}

// Trial is what came of one choice: Seconds for a call, or else an Error.
type Trial struct {
	// Choice is an index into the problem's.
	Choice  int
	Seconds float64
	Error   string
}

// record is what the cache keeps.
type record struct {
	Work   string
	Trials []Trial
}

// Solve returns the trials, the fastest first and those that failed last. Where the cache
// has them, and the best still launches the same work, it times nothing.
func (p Problem) Solve() ([]Trial, error) {
	key := append([]string{"tune 1"}, p.Key...)
	for _, choice := range p.Choices {
		key = append(key, choice.String())
	}
	var r record
	if data, ok := cache.Recall(key); ok && json.Unmarshal(data, &r) == nil {
		work := ""
		err := p.With(p.Choices[r.Trials[0].Choice], func(c Candidate) error {
			work = c.Work
			return nil
		})
		switch {
		case err == nil && work == r.Work:
			return r.Trials, nil
		case err != nil && !ofTheChoice(err):
			return nil, err
		}
	}
	s := search{Problem: p, works: map[int]string{}}
	if err := s.run(); err != nil {
		return nil, err
	}
	if data, err := json.Marshal(record{s.works[s.trials[0].Choice], s.trials}); err == nil && !s.lackedMemory {
		cache.Remember(key, data)
	}
	return s.trials, nil
}

// ofTheChoice reports whether err says that a choice does not compile or launch. Any other
// error is the script's own, or ends all work.
func ofTheChoice(err error) bool {
	return slices.Contains([]base.Kind{base.Compile, base.Unsupported, base.InvalidArgument, base.OutOfMemory, base.KernelFault}, base.KindOf(err))
}

type search struct {
	Problem
	trials []Trial
	works  map[int]string
	// firstFailure is the error if all fail.
	firstFailure error
	// lackedMemory says that a choice failed for a reason that may pass.
	lackedMemory bool
}

func (s *search) run() error {
	for i := range s.Choices {
		t := Trial{Choice: i}
		if err := s.try(&t); err != nil {
			return err
		}
		if t.Seconds > 0 || t.Error != "" {
			s.trials = append(s.trials, t)
		}
	}
	for range finalRounds {
		s.sort()
		near := 0
		for near < min(finalists, len(s.trials)) && s.trials[near].Error == "" && s.trials[near].Seconds <= finalistsWithin*s.trials[0].Seconds {
			near++
		}
		for i := 0; i < near && near > 1; i++ {
			if err := s.try(&s.trials[i]); err != nil {
				return err
			}
		}
	}
	switch s.sort(); {
	case len(s.trials) == 0:
		return base.Invalidf("all %d choices were left out, want a function for at least one", len(s.Choices))
	case s.trials[0].Error != "":
		return base.Prefix(s.firstFailure, "none of the %d choices works", len(s.trials))
	}
	return nil
}

func (s *search) sort() {
	rank := func(t Trial) float64 { return cmp.Or(t.Seconds, math.Inf(1)) }
	slices.SortStableFunc(s.trials, func(a, b Trial) int { return cmp.Compare(rank(a), rank(b)) })
}

// try gives a trial one more round. It keeps the best, since whatever disturbs a round only adds time.
func (s *search) try(t *Trial) error {
	choice, start := s.Choices[t.Choice], system.Now()
	err := s.With(choice, func(c Candidate) error {
		warmUp := 0.0
		if idle := system.Since(start).Seconds(); idle >= longIdle {
			warmUp = min(idle, mostWarmUp)
		}
		seconds, err := round(c, warmUp)
		t.Seconds, s.works[t.Choice] = min(seconds, cmp.Or(t.Seconds, seconds)), c.Work
		return err
	})
	if !ofTheChoice(err) {
		return err
	}
	t.Seconds, t.Error = 0, fmt.Sprintf("%.*s", maxReason, err)
	s.lackedMemory = s.lackedMemory || errors.Is(err, base.OutOfMemory)
	s.firstFailure = cmp.Or(s.firstFailure, base.Prefix(err, "%s", choice))
	return nil
}

// round returns the median seconds of a call, which are never 0, after so many of warming up.
func round(c Candidate, warmUp float64) (float64, error) {
	var samples []float64
	for calls := 1; len(samples) < samplesInRound; {
		seconds, err := c.Time(calls)
		if err != nil {
			return 0, err
		}
		seconds = max(seconds, 1e-9)
		switch {
		case seconds < sampleSeconds/2 && calls < maxCalls: // the cost of timing is not yet lost in it
			samples, calls = nil, min(calls*int(min(math.Ceil(sampleSeconds/seconds), 100)), maxCalls)
		case warmUp > 0:
			warmUp -= max(seconds, sampleSeconds/2)
		default:
			samples = append(samples, seconds/float64(calls))
		}
	}
	slices.Sort(samples)
	return samples[len(samples)/2], nil
}
