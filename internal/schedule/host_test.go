package schedule

import (
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/ops"
)

func hostCPU() Device {
	d := largeGPU(false)
	d.Units, d.Lanes, d.Gang = 2, 16, 64
	return d
}

func TestWeightsInStripsAreReadWhereTheyLie(t *testing.T) {
	for name, build := range map[string]func(m *model, w value) value{
		"a row": func(m *model, w value) value { return m.op("matmul", m.input(f32, 1, 576), w, byRows) },
		"rows":  func(m *model, w value) value { return m.op("matmul", m.input(f32, 32, 576), w, byRows) },
		"conv": func(m *model, w value) value {
			return m.op("conv", m.input(f32, 8, 64, 30, 30), m.op("reshape", w, list{256, 64, 3, 3}), ops.Options{})
		},
	} {
		m := &model{}
		w := m.op("reshape", m.op("transpose", m.input(f32, 4, 576, 64), list{0, 2, 1}), list{256, 576})
		if plan, names := m.plan(t, hostCPU(), build(m, w)); len(plan.Steps) != 1 || plan.Steps[0].Kernel.constants["STRIPS"] != true {
			t.Errorf("%s: got %s, want one kernel that takes strips", name, names)
		}
	}
}

func TestAHostMultipliesSiblingsWithItsOwnKernel(t *testing.T) {
	m := &model{}
	x := m.input(f32, 4096, 384)
	heads := func() value {
		return m.op("reshape", m.op("matmul", x, m.weights(f32, 384, 384), byRows), list{32, 12, 128, 32})
	}
	if _, names := m.plan(t, hostCPU(), m.op("attention", heads(), heads(), heads())); !strings.Contains(names, ") host_product ") || strings.Count(names, "host_product") != 1 {
		t.Errorf("got %s, want one host_product by all the weights", names)
	}
}

func TestAHostReducesAxesThatLieApartRowByRow(t *testing.T) {
	m := &model{}
	if plan, names := m.plan(t, hostCPU(), m.op("sum", m.input(f32, 8, 3, 100), list{0, 2})); len(plan.Steps) != 2 || plan.Scratch[0].Shape.Count().Max() != 24 {
		t.Errorf("got %s with %v, want a sum for each of 24 rows, and then of those", names, plan.Scratch)
	}
}
