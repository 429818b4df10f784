package native

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/cache"
	"github.com/gorun-gpu/gorun/internal/toolchain"
)

// withCUDACompiler does work with NVRTC, which is quick but knows no host code, and with
// nvcc if NVRTC refuses the source or is missing. It returns the build that served.
func (s *Spec) withCUDACompiler(ctx context.Context, src *Source, card toolchain.Card, arch int, work func(*cudaBuild) ([]byte, error)) (*cudaBuild, []byte, error) {
	try := func(compiler toolchain.CUDACompiler) (*cudaBuild, []byte, error) {
		b, err := s.newCUDABuild(src, compiler, arch)
		if err != nil {
			return nil, nil, err
		}
		data, err := work(b)
		return b, data, err
	}
	var first *cudaBuild
	var needsNVCC []string // a key in the cache, which spares later processes NVRTC's refusal
	nvrtc, refused := toolchain.LoadNVRTC(card)
	if refused == nil {
		if first, refused = s.newCUDABuild(src, nvrtc, arch); refused != nil {
			return nil, nil, refused
		}
		needsNVCC = append(first.key(s.cudaEntry(), ""), "needs nvcc")
		if _, known := cache.Recall(needsNVCC); known {
			if nvcc, err := toolchain.FindNVCC(ctx, card); err == nil {
				if b, data, err := try(nvcc); base.KindOf(err) != base.Compile {
					return b, data, err
				}
			}
		}
		var data []byte
		if data, refused = work(first); base.KindOf(refused) != base.Compile {
			return first, data, refused
		}
	}
	nvcc, err := toolchain.FindNVCC(ctx, card)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return nil, nil, err
	case first == nil:
		return nil, nil, refused
	default:
		return nil, nil, first.explain(refused, nvrtc, err)
	}
	second, data, err := try(nvcc)
	if err == nil && first != nil && !first.computed {
		cache.Remember(needsNVCC, nil)
	}
	switch {
	case second == nil || base.KindOf(err) != base.Compile:
		return second, data, err
	case first != nil && !second.blamesSource(err.Error()):
		return nil, nil, first.explain(refused, nvrtc, fmt.Errorf("with nvcc it %w", second.translate(err)))
	case first != nil && saysItBetter(refused.Error(), err.Error()):
		return nil, nil, first.translate(refused)
	default:
		return nil, nil, second.translate(err)
	}
}

// blamesSource reports whether nvcc's log is about the source, or what gorun adds to it. If not, the fault is
// in the flags or in how nvcc is installed.
func (b *cudaBuild) blamesSource(log string) bool {
	return strings.Contains(log, "ptxas ") || strings.HasPrefix(log, "gorun's ") || slices.ContainsFunc(b.files, func(f *file) bool {
		return strings.Contains(log, lineName(f)+"(") || strings.Contains(log, lineName(f)+":")
	})
}

var (
	errorLine = regexp.MustCompile(`(?m)^(.+)\((\d+)\): (?:catastrophic )?error.*$`)
	// preprocessorError matches a line of the host compiler's, which preprocesses for nvcc.
	preprocessorError = regexp.MustCompile(`(?m)^(.+):(\d+):\d+: (?:fatal )?error`)
)

// saysItBetter reports whether nvcc confirms NVRTC's first error, and yet NVRTC's log is the
// one to show. It is if nvcc has others before it: these are in what only NVRTC allows, and
// would hide the mistake in a source that was written for it. It also is for a directive,
// so that the message does not depend on the host's compiler.
func saysItBetter(nvrtcLog, nvccLog string) bool {
	first := errorLine.FindStringSubmatch(nvrtcLog)
	if first == nil {
		return false
	}
	directive := preprocessorError.FindStringSubmatch(nvccLog)
	return directive != nil && slices.Equal(directive[1:], first[1:]) || slices.Index(errorLine.FindAllString(nvccLog, -1), first[0]) > 0
}

var toolkitHeader = regexp.MustCompile(`cannot open source file "(cuda[_/]|cooperative_groups|mma\.h|cub/|cuComplex\.h|math_constants\.h)`)

// explain returns NVRTC's refusal, with the reason why nvcc was of no help.
func (b *cudaBuild) explain(refused error, nvrtc *toolchain.NVRTC, reason error) error {
	err := b.translate(refused)
	if !nvrtc.HasToolkitHeaders() && toolkitHeader.MatchString(err.Error()) {
		return base.Errorf(base.Unavailable, "it needs the CUDA toolkit's headers, which are not beside NVRTC: install them "+
			"(conda-forge's cuda-cudart-dev), or name their directory in the include option. It %s", err)
	}
	return base.Errorf(base.Compile, "%v\n\nThat is from NVRTC. Host code, if there is any, needs a guard of #ifndef __CUDACC_RTC__, or nvcc; but %v", err, reason)
}
