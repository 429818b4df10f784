package kernels

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/runtime"
)

var (
	kernelCount = flag.Int("kernels", 0, "random kernels for each target and tool; 0 is a quick run")
	firstSeed   = flag.Uint64("seed", 1, "the first kernel's seed")
	shrinking   = flag.Bool("shrink", false, "cut each failing kernel down before showing it")
)

// mostFailures ends a run early, since one fault tends to fail many kernels.
const mostFailures = 5

// kernelsToTry is the count that -kernels gives, or else testenv.Cases of the usual one.
func kernelsToTry(usual int) int { return either(*kernelCount > 0, *kernelCount, testenv.Cases(usual)) }

// eachSeed runs the seeds on all cores. Each goroutine calls start for the function
// that checks its programs. They take the sizes of subgroup in turn.
func eachSeed(t *testing.T, usual int, sizes []int, start func() func(*program, *outcome) error) {
	count := uint64(kernelsToTry(usual))
	var next, failures atomic.Uint64
	var workers sync.WaitGroup
	for range goruntime.GOMAXPROCS(0) {
		check := start()
		workers.Go(func() {
			for n := next.Add(1) - 1; n < count && failures.Load() < mostFailures; n = next.Add(1) - 1 {
				p, want := generate(*firstSeed+n, sizes[(*firstSeed+n)%uint64(len(sizes))])
				if err := check(p, want); err != nil {
					failures.Add(1)
					t.Errorf("-kernels 1 -seed %d: %s", *firstSeed+n, explain(p, err, check))
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d kernels from seed %d", min(next.Load(), count), *firstSeed)
}

// explain shows a failure with its kernel.
func explain(p *program, failure error, check func(*program, *outcome) error) string {
	if *shrinking {
		shrink(p, func() bool {
			p.lua()
			if _, err := p.compile(&outcome{}); err != nil { // something that the rest names is gone
				return false
			}
			want, err := evaluate(p)
			if err != nil {
				return false
			}
			if err = check(p, want); err == nil || errors.Is(err, errDiffers) != errors.Is(failure, errDiffers) {
				return false
			}
			failure = err
			return true
		})
	}
	source, signature := p.lua()
	var text strings.Builder
	fmt.Fprintf(&text, "%v\ngrid %v, block %v, subgroup %d, signature %q\n", failure, p.grid, p.block, p.subgroup, signature)
	for _, s := range p.scalars {
		fmt.Fprintf(&text, "%s = %s\n", s.name, s.value.text(s.typ))
	}
	for i, line := range strings.Split(source, "\n") {
		fmt.Fprintf(&text, "%3d %s\n", i+1, line)
	}
	return text.String()
}

func TestBackEndsAgreeWithTheEvaluator(t *testing.T) {
	// The sanitizer also proves the generator's promise that nothing races.
	for _, target := range append(append(rig.Targets(), rig.LesserCPUs()...), rig.Target{Name: "sanitize", Config: config.Config{Sanitize: true}}) {
		t.Run(target.Name, func(t *testing.T) {
			target.Sweep(t)
			t.Parallel()
			d := rig.Open(t, target.Config).Devices()[0]
			sizes := either(d.Info().Backend == "cpu", []int{32, 1, 4, 8, 64, 16, 2}, []int{d.Info().Limits.SubgroupSize})
			eachSeed(t, either(d.Info().Backend == "cpu", 200, 14), sizes, func() func(*program, *outcome) error {
				session := d.Session(nil)
				return func(p *program, want *outcome) error { return p.check(t.Context(), session, want) }
			})
		})
	}
}

func TestEmittedCodeIsValid(t *testing.T) {
	for _, tool := range []struct {
		name, cure, target string
		flags              []string
	}{
		{"spirv-val", "install spirv-tools", "spv", []string{"--target-env", "vulkan1.2"}},
		{"ptxas", "install conda-forge's cuda-nvcc-tools", "ptx", []string{"--gpu-name", "sm_80", "--opt-level", "0", "--output-file", "out.cubin"}},
	} {
		t.Run(tool.name, func(t *testing.T) {
			t.Parallel()
			path := testenv.Tool(t, tool.name, tool.cure)
			eachSeed(t, 20, []int{32}, func() func(*program, *outcome) error {
				dir := t.TempDir()
				return func(p *program, want *outcome) error {
					k, err := p.compile(want)
					if err != nil {
						return err
					}
					return validate(t.Context(), k, tool.target, dir, path, tool.flags)
				}
			})
		})
	}
}

func validate(ctx context.Context, k *runtime.Kernel, target, dir, tool string, flags []string) error {
	code, err := k.Source(target)
	if err != nil {
		return err
	}
	name := "kernel." + target
	if err := os.WriteFile(filepath.Join(dir, name), []byte(code), 0o600); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, tool, with(flags, name)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", tool, err, out)
	}
	return nil
}

// A generator that has stopped making some form would leave the tests above
// passing, and blind to it.
func TestGeneratorCoversTheLanguage(t *testing.T) {
	const programs = 300
	var text strings.Builder
	var faulting, exact, bounded, open int
	for seed := range uint64(programs) {
		p, want := generate(seed, 8)
		source, signature := p.lua()
		fmt.Fprintln(&text, strings.TrimPrefix(source, prelude), signature)
		faulting += min(len(want.faults), 1)
		for _, v := range want.contents[p.buffers[len(p.buffers)-1]] {
			if v != (value{}) {
				*either(v.slop == 0, &exact, either(math.IsInf(v.slop, 1), &open, &bounded))++
			}
		}
	}
	forms := strings.Fields(`elseif while repeat break return function inner lib.f lib.K lib.clamp list shared( array( barrier(
		subgroup_shuffle subgroup_xor subgroup_any subgroup_all subgroup_ballot subgroup_id lane_id
		atomic_exchange atomic_cas idiv fma math.fmod bit.band bit.bor bit.bxor bit.bnot bit.lshift bit.rshift bit.arshift 0x`)
	for _, t := range elementTypes {
		forms = append(forms, " "+t.String()+"(", " "+t.String()+"[]", " "+t.String()+",", `("`+t.String())
	}
	for op := range combining {
		forms = append(forms, op)
	}
	for op := range functions {
		forms = append(forms, strings.Replace(op, "negate", "(-", 1))
	}
	for _, form := range forms {
		if !strings.Contains(text.String(), form) {
			t.Errorf("none of %d kernels has %q", programs, form)
		}
	}
	t.Logf("%d of %d kernels fault; of the recorded floats %d are exact, %d bounded and %d open", faulting, programs, exact, bounded, open)
	if faulting < programs/10 || faulting > programs/2 || bounded < 2*open || exact < bounded {
		t.Error("want a tenth to a half of the kernels to fault, and few floats left open")
	}
}
