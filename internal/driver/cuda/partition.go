//go:build linux && cgo

package cuda

// #include "bridge.h"
import "C"

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// split is a card's division into green contexts. Two divisions would overlap,
// so a card has one at a time, which lasts until its last user closes.
type split struct {
	counts []int // groups in each part
	parts  []*partition
	users  int
}

type partition struct {
	lane  *C.gcu_lane
	units int
}

func (p *partition) Units() int { return p.units }

func (d *device) Partition(shares []float64) ([]driver.Partition, error) {
	if !d.info.Features[driver.FeaturePartitions] {
		return nil, base.Errorf(base.Unsupported, "compute partitions need a driver for CUDA 12.5 and an sm_60 card or later; this is %s and sm_%d",
			d.info.Driver, d.info.Arch)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	groups, err := d.smallestGroups()
	if err != nil {
		return nil, err
	}
	counts, err := allot(shares, d.info.Units, int(groups[0].sm.smCount), len(groups))
	if err != nil {
		return nil, err
	}
	if d.split == nil {
		if d.split, err = d.newSplit(groups, counts); err != nil {
			return nil, err
		}
	}
	if !slices.Equal(d.split.counts, counts) {
		return nil, base.Errorf(base.Unsupported, "got the shares %v, but an open runtime has split %s into %v multiprocessors; "+
			"ask for the same shares, or close it first", shares, d.info.Name, d.split.units())
	}
	if !d.partitioned {
		d.partitioned = true
		d.split.users++
	}
	parts := make([]driver.Partition, len(counts))
	for i, p := range d.split.parts {
		parts[i] = p
	}
	return parts, nil
}

// smallestGroups divides the multiprocessors as finely as the card allows.
func (c *card) smallestGroups() ([]C.CUdevResource, error) {
	groups := make([]C.CUdevResource, c.info.Units)
	count := C.uint(len(groups))
	code := C.gcu_split(c.handle, 1, &groups[0], &count)
	if code == C.CUDA_SUCCESS && count == 0 {
		code = C.CUDA_ERROR_NOT_SUPPORTED
	}
	if code != C.CUDA_SUCCESS {
		return nil, c.failAs(base.Unsupported, code, "splitting the multiprocessors of %s", c.info.Name)
	}
	return groups[:count], nil
}

// allot says how many of the available groups of size multiprocessors each
// share of units gets. It rounds down, and equal shares get equal counts.
func allot(shares []float64, units, size, available int) ([]int, error) {
	const slack = 1e-6 // a share such as 1/3 is not exact
	counts, total := make([]int, len(shares)), 0
	for i, share := range shares {
		counts[i] = int(share*float64(units)/float64(size) + slack)
		if counts[i] == 0 {
			return nil, base.Errorf(base.Unsupported, "got a share of %.4g of %d multiprocessors, but the smallest partition has %d, a share of %.4g",
				share, units, size, float64(size)/float64(units))
		}
		total += counts[i]
	}
	// Not every multiprocessor is in a group, so the largest parts may have to yield.
	for total > available {
		largest := slices.Max(counts)
		if largest == 1 {
			return nil, base.Errorf(base.Unsupported, "got %d shares, but the card has room for %d partitions", len(shares), available)
		}
		for i := range counts {
			if counts[i] == largest {
				counts[i]--
				total--
			}
		}
	}
	return counts, nil
}

func (c *card) newSplit(groups []C.CUdevResource, counts []int) (*split, error) {
	s := &split{counts: counts}
	for _, count := range counts {
		units := count * int(groups[0].sm.smCount)
		var lane *C.gcu_lane
		if code := C.gcu_partition_new(c.handle, &groups[0], C.uint(count), &lane); code != C.CUDA_SUCCESS {
			s.free()
			return nil, c.failAs(base.Unsupported, code, "making a partition of %d multiprocessors", units)
		}
		s.parts = append(s.parts, &partition{lane, units})
		groups = groups[count:]
	}
	return s, nil
}

func (s *split) units() []int {
	units := make([]int, len(s.parts))
	for i, p := range s.parts {
		units[i] = p.units
	}
	return units
}

func (s *split) free() {
	for _, p := range s.parts {
		C.gcu_partition_free(p.lane)
	}
}

func (d *device) leaveSplit() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.partitioned {
		return
	}
	d.partitioned = false
	if d.split.users--; d.split.users == 0 {
		d.split.free()
		d.split = nil
	}
}
