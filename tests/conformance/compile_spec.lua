local gpu = require "gpu"
local support = require "support"
local ops, dev = gpu.ops, support.configure()
local refused = support.refused

local function floats(shape, data) return dev:buffer("f32", shape, data) end

-- Returns fn compiled, and a function that says how often it has been traced.
local function counted(fn)
  local traces = 0
  return gpu.compile(function(...)
    traces = traces + 1
    return fn(...)
  end), function() return traces end
end

describe("gpu.compile", function()
  it("traces once for each set of shapes, types and plain values", function()
    local f, traces = counted(function(x, options) return x * options.gain end)
    for _ = 1, 2 do
      assert.are.same({2, 4}, f(floats(2, {1, 2}), {gain = 2}):read())
      assert.are.same({6, 8}, f(floats(2, {3, 4}), {gain = 2}):read())
      assert.are.same({3, 6}, f(floats(2, {1, 2}), {gain = 3}):read())
      assert.are.same({2}, f(floats(1, {1}), {gain = 2}):read())
      assert.are.equal("i32", f(dev:buffer("i32", 2), {gain = 2}).dtype)
    end
    assert.are.equal(4, traces())
  end)

  it("gives all the readers of a product the same number", function()
    local x, w = floats({2, 3}, {12345678901, 2e10, 3e10, 7654321987, 5e9, 6e9}), floats(3, {1.1e10, 1.3e10, 1.7e10})
    for name, product in pairs{
      mul = function(a) return a * 1.7 end,
      pow = function(a) return a ^ 2 end,
      map = function(a) return ops.map(function(v) return v * 1.7 end, a) end,
      rms_norm = function(a) return ops.rms_norm(a, w) end,
      softmax = function(a) return ops.softmax(a / 1e10) end,
    } do
      local rest = gpu.compile(function(a)
        local s = product(a)
        return s - ops.relu(s)
      end)
      assert.are.same({name, 0, 0, 0, 0, 0, 0}, {name, unpack(rest(x):read())})
    end
  end)

  it("takes and returns tables, with their metatables and cycles", function()
    local Layer = {}
    Layer.__index = Layer
    function Layer:apply(x) return x * self.w end
    local f = gpu.compile(function(layers, x)
      local y = layers[2]:apply(layers[1].all[1]:apply(x))
      return {y = y, again = y, same = x, name = "y"}, nil, y:reshape{1, -1}
    end)
    for w = 1, 2 do
      local layers, x = {}, floats(2, {1, 2})
      for i = 1, 2 do layers[i] = setmetatable({w = floats(1, {w + i}), all = layers}, Layer) end
      local out, none, row = f(layers, x)
      local factor = (w + 1) * (w + 2)
      assert.are.same({{factor, 2 * factor}, "y", {1, 2}, {factor, 2 * factor}}, {out.y:read(), out.name, row.shape, row:read()})
      assert(out.again == out.y and out.same == x and none == nil)
    end
  end)

  it("reads a captured buffer anew in each call", function()
    local w = floats({2, 2}, {1, 2, 3, 4})
    local f = gpu.compile(function() return ops.sum(ops.transpose(w), 1) end)
    assert.are.same({4, 6}, f():read())
    w:fill(1)
    assert.are.same({2, 2}, f():read())
  end)

  it("has the function's launches, copies and new buffers in each call", function()
    local add = gpu.kernel("f32[], const f32[]", function(y, x)
      if global_id() < #y then y[global_id()] = y[global_id()] + x[global_id()] end
    end)
    local f = gpu.compile(function(x, last)
      local zeros, ones = x.device:buffer("f32", #x), dev:buffer("f32", 2, {1, 1})
      dev:launch(add, zeros, zeros, x)
      dev:launch(add, 2, ones, zeros)
      dev:copy(last, zeros)
      zeros:free()
      return ones
    end)
    local last = floats(2)
    local first, second = f(floats(2, {1, 2}), last), f(floats(2, {5, 6}), last)
    assert.are.same({{2, 3}, {6, 7}, {5, 6}}, {first:read(), second:read(), last:read()})
  end)

  it("refuses what a graph cannot do, at the script's line", function()
    local x = floats(2)
    for name, fn in pairs{["buf:fill"] = function() x:fill(1) end, ["buf:read"] = function() x:read() end, random = function() dev:random("f32", 1) end} do
      refused("failed_precondition", gpu.compile(fn), name, "before or after the call")
    end
    refused("failed_precondition", function() gpu.compile(function(y) return y:read() end)(x) end, "buf:read", "before or after the call")
    local line = debug.getinfo(1, "l").currentline + 2
    local f = gpu.compile(function(y)
      return y + floats(3)
    end)
    refused("invalid_argument", function() f(x) end, "compile_spec.lua:" .. line .. ": graph: add: a and b: got f32[2] and f32[3]")
    assert.are.same({0, 0}, (x + 0):read())
  end)

  it("adds its nodes to the graph of the tensors that it is given", function()
    local double = gpu.compile(function(x) return x * 2 end)
    local g = dev:graph()
    g:output("y", double(g:input("x", "f32", 2)) + 1)
    assert.are.same({{3, 5}, 1}, {dev:run(g:compile(), {x = floats(2, {1, 2})}).y:read(), g:summary().nodes})
    assert.are.same({4}, gpu.compile(function(x) return double(double(x)) end)(floats(1, {1})):read())
  end)

  it("outlives a scope, keeps few graphs, and has one block for them", function()
    local f, traces = counted(function(x, shift) return ops.sum(ops.cumsum(x) + shift) end)
    local x = dev:full("i32", 2 ^ 12, 0)
    collectgarbage()
    local before = dev:memory().used
    for shift = 1, 40 do
      gpu.scope(function() assert.are.equal(shift * 100 * shift, f(x:view(0, 100 * shift), shift):get(0)) end)
    end
    assert(dev:memory().used - before <= x.nbytes)
    assert.are.same({39 * 3900, 40}, {f(x:view(0, 3900), 39):get(0), traces()})
    assert.are.same({100, 41}, {f(x:view(0, 100), 1):get(0), traces()})
  end)
end)
