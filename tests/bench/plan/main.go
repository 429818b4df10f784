// Command plan prints the planner's results and times, on generated cases and on
// the public ones in a directory:
//
//	go run ./tests/bench/plan [-data DIR] [-seeds N] [-run REGEXP]
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"time"

	"github.com/gorun-gpu/gorun/internal/plan"
	"github.com/gorun-gpu/gorun/internal/plan/cases"
)

var (
	data   = flag.String("data", "", "the `directory` of A.csv to F.csv, resnet50.csv and pangu_2.6B.csv")
	seeds  = flag.Uint64("seeds", 3, "how many variants of each case to plan")
	filter = flag.String("run", "", "plan only the cases whose names match this `regexp`")
	effort = flag.Float64("effort", 0, "the planner's effort; 0 is its default, and -1 is greedy alone")
)

// family makes the variants of one case.
type family struct {
	name     string
	capacity int64
	make     func(seed uint64) []plan.Block
}

func main() {
	flag.Parse()
	goruntime.GOMAXPROCS(1)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	wanted, err := regexp.Compile(*filter)
	if err != nil {
		return err
	}
	families, err := public()
	if err != nil {
		return err
	}
	fmt.Println("For each variant: how far the plan is above the lower bound, and the time.")
	for _, f := range append(families, generated()...) {
		if wanted.MatchString(f.name) {
			if err := measure(f); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
		}
	}
	var memory goruntime.MemStats
	goruntime.ReadMemStats(&memory)
	fmt.Printf("Memory taken from the system: %d MB\n", memory.Sys/1e6)
	return nil
}

// public returns the cases in -data. Variant 0 is the file as it is, and the others
// are shuffled, every second one with its time reversed.
func public() (families []family, err error) {
	if *data == "" {
		return nil, nil
	}
	for _, name := range []string{"A", "B", "C", "D", "E", "F", "resnet50", "pangu_2.6B"} {
		blocks, err := cases.Read(filepath.Join(*data, name+".csv"))
		if err != nil {
			return nil, err
		}
		variant := func(seed uint64) []plan.Block {
			if seed == 0 {
				return blocks
			}
			return cases.Disguise(blocks, seed, 1)
		}
		if len(name) == 1 {
			families = append(families, family{name + " capacity", 1 << 20, variant})
		}
		families = append(families, family{name + " default", 0, variant})
	}
	return families, nil
}

func generated() (families []family) {
	for _, n := range []int{100, 300, 1000, 10_000} {
		add := func(name string, make func(uint64) []plan.Block) {
			families = append(families, family{fmt.Sprint(name, " ", n), 0, make})
		}
		add("transformer", func(seed uint64) []plan.Block { return cases.Transformer(seed, n/12) })
		add("periodic", func(seed uint64) []plan.Block { return cases.Periodic(seed, n) })
		add("training", func(seed uint64) []plan.Block { return cases.Training(seed, n/5) })
		add("chain", func(seed uint64) []plan.Block { return cases.Random(seed, n, 3) })
		add("short lives", func(seed uint64) []plan.Block { return cases.Random(seed, n, 30) })
		add("long lives", func(seed uint64) []plan.Block { return cases.Random(seed, n, int64(n/2)) })
		add("cut", func(seed uint64) []plan.Block { return cases.Cut(seed, n, 1<<20) })
		add("perfect", func(seed uint64) []plan.Block { return cases.Perfect(seed, n, 1<<20) })
	}
	return append(families,
		family{"cut 500 capacity", 1 << 20, func(seed uint64) []plan.Block { return cases.Cut(seed, 500, 1<<20) }},
		family{"perfect 100 capacity", 1 << 20, func(seed uint64) []plan.Block { return cases.Perfect(seed, 100, 1<<20) }})
}

func measure(f family) error {
	fmt.Printf("%-21s", f.name)
	defer fmt.Println()
	for seed := range *seeds {
		blocks, began := f.make(seed), time.Now()
		r, err := plan.Solve(context.Background(), blocks, plan.Options{Alignment: 1, Capacity: f.capacity, Effort: *effort})
		took := time.Since(began).Seconds()
		if err != nil {
			fmt.Printf(" | no fit %6.3f s", took)
			continue
		}
		if err := cases.Check(blocks, r.Offsets, 1, r.Size); err != nil {
			return err
		}
		fmt.Printf(" | %5.2f%% %6.3f s", 100*float64(r.Size-r.LowerBound)/float64(r.LowerBound), took)
	}
	return nil
}
