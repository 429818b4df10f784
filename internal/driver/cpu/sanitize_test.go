package cpu

import (
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

func race(line, otherLine int, index int64, length int) *report {
	return &report{kernel.Race, line, otherLine, index, length}
}

func unwritten(line int, index int64, length int) *report {
	return &report{kernel.Unwritten, line, 0, index, length}
}

func missed(line, came int) *report {
	return &report{kind: kernel.MissedBarrier, line: line, length: came}
}

// TestSanitizer runs two groups of 8. A semicolon starts a line; the first is 1.
// The buffers y and twin are the same memory, and bytes is it from byte 4 on.
func TestSanitizer(t *testing.T) {
	for body, want := range map[string]*report{
		"y[0] = i":                             race(1, 1, 0, 32),
		"y[t] = i":                             race(1, 1, 0, 32),
		"y[i] = 1; out[i] = y[bit.bxor(i, 1)]": race(2, 1, 1, 32),
		"out[i] = y[bit.bxor(i, 1)]; y[i] = 1": race(2, 1, 0, 32),
		"out[i] = y[group_id()]; if t == 0 then y[group_id()] = 1 end":        race(2, 1, 0, 32),
		"out[i] = y[0]; barrier(); if i == 8 then y[0] = 1 end":               race(3, 1, 0, 32),
		"if i == 0 then y[0] = 1 end; barrier(); out[i] = y[0]":               race(3, 1, 0, 32),
		"y[i] = 1; out[i] = twin[i + 1]":                                      race(2, 1, 1, 32),
		"y[i] = 1; out[i] = bytes[4 * i + 3]":                                 race(2, 1, 3, 124),
		"store2(y, 2 * i, 1, 1); out[i] = y[bit.bxor(2 * i, 3)]":              race(2, 1, 3, 32),
		"atomic_add(y, 0, 1); out[i] = y[0]":                                  race(2, 1, 0, 32),
		"if i == 0 then y[0] = 0 end; atomic_add(y, 0, 1)":                    race(2, 1, 0, 32),
		"s[t] = 1; out[i] = s[7 - t]":                                         race(2, 1, 7, 8),
		"s[t] = 1; out[i] = group_sum(t); out[i] = s[7 - t]":                  race(3, 1, 7, 8),
		"for n = 1, #y do s[t] = n barrier(); out[i] = s[7 - t] end":          race(1, 2, 0, 8),
		"y[i] = y[i] + 1; out[i] = twin[i]":                                   nil,
		"y[i] = 1; barrier(); out[i] = y[bit.bxor(i, 1)]":                     nil,
		"bytes[i] = u8(i); out[i] = y[0]":                                     nil,
		"atomic_add(y, 0, 1); out[i] = atomic_max(twin, 0, i)":                nil,
		"for n = 1, #y do s[t] = n barrier() out[i] = s[7 - t] barrier() end": nil,
		"s[bit.bxor(t, group_id())] = 1; barrier(); out[i] = s[0]":            nil,

		"out[i] = s[t]": unwritten(1, 0, 8),
		"if i < 13 then s[t] = 1 end; barrier(); out[i] = s[t]": unwritten(3, 5, 8),
		"out[i] = atomic_add(s, 0, 1)":                          unwritten(1, 0, 8),
		"a[t % 2] = 1; out[i] = a[0]":                           unwritten(2, 0, 4),
		"if i < 8 then a[1] = 1 end; out[i] = a[1]":             unwritten(2, 1, 4),
		"y[i] = out[i]":         unwritten(1, 0, 16),
		"atomic_add(out, 3, 1)": unwritten(1, 3, 16),
		"a[t % 4] = 1; out[i] = a[t % 4]; y[i] = out[i]":     nil,
		"atomic_exchange(s, 0, t); barrier(); out[i] = s[0]": nil,
		"out[i] = 1; if t < 3 then barrier() end":            missed(2, 3),
		"if i == 9 then return end; barrier()":               missed(2, 7),
		"if t > 1 then out[i] = group_sum(t) end":            missed(1, 6),
		"if t < 4 then barrier(); else barrier() end":        missed(1, 4),
		"for n = 0, t do barrier() end":                      missed(1, 7),
		"if group_id() == 1 then return end; barrier()":      nil,
		"if group_id() == 1 then out[i] = group_scan(t) end": nil,
		"out[i] = 1; y[i + 20] = 1":                          {kernel.OutOfBounds, 2, 0, 32, 32},
	} {
		t.Run(body, func(t *testing.T) {
			r := newRig(t, true)
			y, out := zeros[int32](r, 32), zeros[int32](r, 16)
			k := r.compile("i32[], i32[], u8[], i32[]", "function(y, twin, bytes, out) "+
				"local i, t, s, a = global_id(), local_id(), shared('i32', 8), array('i32', 4) "+strings.ReplaceAll(body, ";", "\n")+" end", 8)
			for range 2 { // launches do not race, and inherit nothing
				r.do(driver.OpDiscard, out)
				r.launch(k, 2, y, y, part(y, 4, 124), out)
				r.expectFault(k, want)
			}
		})
	}
}

func TestWrittenBytesFollowCopiesAndFills(t *testing.T) {
	r := newRig(t, true)
	const n = 50_000
	a, b, host := r.alloc(4*n, driver.Default), r.alloc(4*n, driver.P2P), r.alloc(4*n, driver.Host)
	total, k := zeros[float32](r, 1), r.compile(sumSignature, groupSum, 256)
	firstUnwritten := func(x driver.Range, index int64) {
		t.Helper()
		r.launch(k, groupsFor(n, 256), total, x)
		if index < 0 {
			r.expectFault(k, nil)
		} else {
			r.expectFault(k, unwritten(3, index, n))
		}
	}
	firstUnwritten(a, -1)
	r.do(driver.OpDiscard, a)
	firstUnwritten(a, 0)
	r.do(driver.OpFill, part(a, 0, 4*20_000))
	firstUnwritten(a, 20_000)
	r.do(driver.OpCopy, part(a, 4*20_000, 4*10_000+3), part(host, 0, 4*10_000+3))
	firstUnwritten(a, 30_000)
	r.do(driver.OpCopy, part(b, 9, 4*40_000), part(a, 0, 4*40_000))
	firstUnwritten(b, 30_003)
	r.do(driver.OpCopy, part(a, 40, 4), part(a, 4*45_000, 4))
	firstUnwritten(a, 10)
	r.do(driver.OpCopy, host, a)
	r.do(driver.OpDiscard, host)
	firstUnwritten(host, -1)
	r.launch(r.compile("u8[]", "function(y) if global_id() < #y then y[global_id()] = u8(0) end end", 256), groupsFor(4*n, 256), a)
	firstUnwritten(a, -1)
}
