package luavm

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
)

func TestAModuleBesideTheScriptComesBeforeJSON(t *testing.T) {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"own/json.lua": "return 'own'", "broken/json.lua": "x = = 1"})
	expect(t, New(Options{Dir: filepath.Join(dir, "own")}), "return require 'json'", "own")
	expectError(t, New(Options{Dir: filepath.Join(dir, "broken")}), "require 'json'", "json.lua:1: syntax error")
	expect(t, New(Options{Dir: dir}), "return json, require('json').encode{1}", "nil [1]")
	expect(t, New(Options{Dir: dir}), "table.insert(package.loaders, function() return function() return 'late' end end); return require 'json'", "late")
}

// countdown is done once it has been asked so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestAContextEndsOneLongCall(t *testing.T) {
	for _, call := range []string{"json.decode(text)", "json.encode(list)", "json.encode(doubled)", "string.pack(format)"} {
		L := New(Options{})
		expect(t, L, `json, text, format = require "json", "[" .. ("1,"):rep(1e5) .. "1]", ("x"):rep(1e5)
			list, doubled = json.decode(text), {}
			for _ = 1, 60 do doubled = {doubled, doubled} end`, "")
		L.SetContext(&countdown{t.Context(), 1000})
		if _, err := evaluate(L, "pcall(function() return "+call+" end)"); !errors.Is(err, base.Canceled) {
			t.Errorf("%s: got %v", call, err)
		}
	}
}
