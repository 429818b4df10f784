local gpu = require "gpu"
local support = require "support"
local ops, dev = gpu.ops, support.configure()

local function floats(shape, data) return dev:buffer("f32", shape, data) end

describe("gpu.ops", function()
  local e, root2 = math.exp(1), math.sqrt(2)
  -- Each gets x = {{1, 4}, {-2, 3}} and v = {1, 2}.
  local cases = {
    add = {function(x, v) return x, v end, {2, 6, -1, 5}},
    sub = {function(x, v) return x, v end, {0, 2, -3, 1}},
    mul = {function(x, v) return x, v end, {1, 8, -2, 6}},
    div = {function(x, v) return x, v end, {1, 2, -2, 1.5}},
    pow = {function(_, v) return v, 3 end, {1, 8}},
    maximum = {function(x, v) return x, v end, {1, 4, 1, 3}},
    minimum = {function(x, v) return x, v end, {1, 2, -2, 2}},
    neg = {function(x) return x end, {-1, -4, 2, -3}},
    abs = {function(x) return x end, {1, 4, 2, 3}},
    relu = {function(x) return x end, {1, 4, 0, 3}},
    exp = {function(_, v) return v end, {e, e ^ 2}},
    log = {function(_, v) return v end, {0, math.log(2)}},
    sqrt = {function(_, v) return v end, {1, root2}},
    tanh = {function(_, v) return v end, {math.tanh(1), math.tanh(2)}},
    sigmoid = {function(_, v) return v end, {1 / (1 + e ^ -1), 1 / (1 + e ^ -2)}},
    silu = {function(_, v) return v end, {1 / (1 + e ^ -1), 2 / (1 + e ^ -2)}},
    gelu = {function(_, v) return v end, {0.841344746, 1.954499736}},
    cast = {function(x) return x, "u32" end, {1, 4, 0, 3}},
    sum = {function(x) return x end, {6}},
    mean = {function(x) return x, 0 end, {-0.5, 3.5}},
    max = {function(x) return x, -1 end, {4, 3}},
    min = {function(x) return x, 1 end, {1, -2}},
    argmax = {function(x) return x end, {1}},
    cumsum = {function(x) return x, 1 end, {1, 5, -2, 1}},
    softmax = {function(_, v) return v end, {1 / (1 + e), e / (1 + e)}},
    layer_norm = {function(x, v) return x, v, v, 0 end, {0, 4, 0, 4}},
    rms_norm = {function(_, v) return v, v, 1.5 end, {0.5, 2}},
    matmul = {function(x) return x, x, {transpose_b = true} end, {17, 10, 10, 13}},
    transpose = {function(x) return x end, {1, -2, 4, 3}},
    gather = {function(x) return x, dev:buffer("i32", 1, {-1}) end, {-2, 3}},
    concat = {function(_, v) return {v, v}, 0 end, {1, 2, 1, 2}},
    topk = {function(x) return x, 1 end, {4, 3}},
  }

  local names = {}
  for name in pairs(cases) do names[#names + 1] = name end
  table.sort(names)
  for _, name in ipairs(names) do
    it("has " .. name .. ", at once and in a graph", function()
      local arguments, want = unpack(cases[name])
      local x, v, g = floats({2, 2}, {1, 4, -2, 3}), floats(2, {1, 2}), dev:graph()
      g:output("y", (ops[name](arguments(g:input("x", "f32", {2, 2}), g:input("v", "f32", 2)))))
      for _, got in ipairs{ops[name](arguments(x, v)), dev:run(g:compile(), {x = x, v = v}).y} do
        assert.close(got:read(), want, {rtol = 1e-5, atol = 1e-5})
      end
    end)
  end

  it("keeps a number beside a narrow float in f32", function()
    requires("f16", "i8")
    for _, case in ipairs{{"f16", 2 ^ 15, 2 ^ -28}, {"f16", 2 ^ -10, 2 ^ 20}, {"f8e4m3", 256, 2 ^ -12}, {"f8e5m2", 2 ^ -8, 2 ^ 20}} do
      local dtype, value, factor = unpack(case)
      local x = dev:buffer(dtype, 1, {value})
      assert.are.same({value * factor, value * factor}, {(x * factor):get(0), (x / (1 / factor)):get(0)})
      for _, fuse in ipairs{true, false} do
        local g = dev:graph()
        g:output("y", ops.abs(x * g:scalar("factor", "f32")))
        assert.are.equal(value * factor, dev:run(g:compile{fuse = fuse}, {factor = factor}).y:get(0))
      end
    end
  end)

  it("counts a bool as a number in arithmetic", function()
    requires("i8")
    local mask, bytes = dev:buffer("bool", 2, {1, 0}), dev:buffer("u8", 2, {7, 9})
    for _, case in ipairs{
      {mask - 1, "i32", {0, -1}}, {ops.pow(2, mask), "i32", {2, 1}}, {mask * bytes, "u8", {7, 0}}, {mask + mask, "i32", {2, 0}},
      {ops.concat{mask, bytes, mask}, "u8", {1, 0, 7, 9, 1, 0}}, {ops.matmul(mask, bytes), "i32", {7}}, {mask * mask, "bool", {1, 0}},
    } do
      assert.are.same({case[2], case[3]}, {case[1].dtype, case[1]:read()})
    end
  end)

  it("draws one sequence of random numbers, unless it is given a seed", function()
    local function draw(device, n, seed) return device:random("f32", n, {seed = seed}):bytes() end
    local sequence, first = draw(dev, 1000, 0), draw(dev, 10)
    assert.are.equal(draw(dev, 10, 5), draw(dev, 10, 5))
    local drawn = first .. draw(gpu.device("cpu"), 7) .. draw(dev, 10)
    assert(sequence:find(drawn, 1, true), "the calls did not continue each other")
  end)

  it("concatenates along many dimensions, whose values change from run to run", function()
    local g, list = dev:graph(), {}
    for i = 1, 40 do list[i] = g:input("x" .. i, "i32", {2, g:dim("n" .. i, {max = 2})}) end
    g:output("y", ops.concat(list, 1))
    g:compile()
    for run = 1, 2 do
      local named, row = {}, {}
      for i = 1, #list do
        local n = (i + run) % 3
        named["x" .. i] = dev:buffer("i32", {2, n}, support.repeated(2 * n, i))
        for _ = 1, n do row[#row + 1] = i end
      end
      local y = dev:run(g, named).y
      assert.are.same({{2, #row}, row, row}, {y.shape, y:view(0, #row):read(), y:view(#row, #row):read()})
    end
  end)

  it("multiplies a few rows over a depth that is great in one run, and small or 0 in the next", function()
    local g = dev:graph()
    local k = g:dim("k", {max = 40000})
    local a, b = g:input("a", "i32", {2, k}), g:input("b", "i32", {k, 3})
    g:output("across", ops.matmul(a, b) + 1)
    g:output("along", ops.matmul(a, a, {transpose_b = true}))
    g:compile()
    for _, depth in ipairs{40000, 8193, 8192, 3, 0} do
      local x, w, across, along = {}, {}, {1, 1, 1, 1, 1, 1}, {0, 0, 0, 0}
      for i = 1, 2 * depth do x[i] = i % 7 - 2 end
      for i = 1, 3 * depth do w[i] = i % 11 - 4 end
      for row = 0, 1 do
        for i = 1, depth do
          local v = x[row * depth + i]
          for j = 1, 3 do across[3 * row + j] = across[3 * row + j] + v * w[3 * (i - 1) + j] end
          for j = 1, 2 do along[2 * row + j] = along[2 * row + j] + v * x[(j - 1) * depth + i] end
        end
      end
      local y = dev:run(g, {a = dev:buffer("i32", {2, depth}, x), b = dev:buffer("i32", {depth, 3}, w)})
      assert.are.same({across, along}, {y.across:read(), y.along:read()})
    end
  end)

  it("takes lists, options and lists of results", function()
    local x = dev:arange("f32", 0, 6):reshape{2, -1}
    local parts = ops.split(x, {1, 2}, 1)
    assert.are.same({2, {1, 2, 4, 5}}, {#parts, parts[2]:read()})
    assert.are.same({{2, 1}, {3, 12}}, {ops.sum(x, 1, {keepdims = true}).shape, ops.sum(x, {axis = {1}}):read()})
    assert.are.same({2, 1, 0, 5, 4, 3}, ops.sort(x, {descending = true}):read())
    assert.are.same({{0, 1, 1, 0, 1, 1}, {15}}, {(x ^ 2 % 3):read(), ops.sum(x, nil, {}):read()})
    local rows, columns = unpack(ops.nonzero(ops.greater(x, 3)))
    assert.are.same({{1, 1}, {1, 2}}, {rows:read(), columns:read()})
    x:reshape(6):fill(7)
    assert.are.equal(7, x:get(5))
    support.refused("invalid_argument", function() ops.nonzero(dev:graph():full("f32", 2, 1)) end, "only buffers")
  end)

  it("makes dimensions of dimensions", function()
    local g = dev:graph()
    local n, m = g:dim("n", {max = 6}), g:dim("m", {max = 3})
    local x = g:input("x", "f32", {n, 2})
    assert(x:reshape(-1).shape[1] == n + n and (n + 1) * m == m + m * n and 6 - (6 - n) == n)
    assert.are.same({"2*n-1", 11}, {(2 * n - 1).name, (2 * n - 1).max})
    g:output("tail", ops.slice(x, 0, m))
    g:output("count", g:arange("i32", 0, n - m) * n)
    g:output("rest", g:full("f32", n - m, 1))
    g:compile()
    local out = dev:run(g, {x = floats({3, 2}, {1, 2, 3, 4, 5, 6}), m = 1})
    assert.are.same({{3, 4, 5, 6}, {0, 3}, {1, 1}}, {out.tail:read(), out.count:read(), out.rest:read()})
    support.refused("invalid_argument", function() dev:run(g, {x = floats({1, 2}), m = 3}) end, "full: shape: got the size -2")
  end)

  it("plans the last rows of a dimension at their own count", function()
    local g = dev:graph()
    local x = g:input("x", "f32", {g:dim("n", {max = 8192}), 2})
    local last, lasts, backwards = ops.slice(x, 0, -1), ops.slice(x, 0, -4), ops.slice(x, 0, -1, -4, -1)
    assert.are.same({1, 4, 3}, {last.shape[1].max, lasts.shape[1].max, backwards.shape[1].max})
    g:output("y", ops.concat{last, lasts, backwards})
    g:compile()
    assert.are.same({3, 4, 1, 2, 3, 4, 3, 4, 1, 2}, dev:run(g, {x = floats({2, 2}, {1, 2, 3, 4})}).y:read())
    assert.are.same({}, dev:run(g, {x = floats({0, 2})}).y:read())
  end)

  for name, f in pairs{
    difference = function(x) return ops.slice(x, 2, 2) - ops.slice(x, 2, 1, -1) + ops.slice(x, 2, 0, -2) end,
    roll = function(x) return x * ops.concat({ops.slice(x, 2, -3), ops.slice(x, 2, 0, -3)}, 2) end,
    shuffle = function(x) return ops.matmul(x, ops.concat({ops.slice(x, 2, 0, nil, 2), ops.slice(x, 2, 1, nil, 2)}, 2), {transpose_b = true}) end,
    shortcut = function(x) return ops.conv(x, dev:full("f32", {2, 2, 3}, 1), {stride = 2, padding = 1}) + ops.max_pool(x, 2, {ceil_mode = true}) end,
    spread = function(x) return ops.broadcast_to(ops.slice(x, 2, 1), ops.slice(x, 2, 0, -1).shape) end,
  } do
    it("matches the sizes of a " .. name .. ", which have other formulas", function()
      local g = dev:graph()
      g:output("y", f(g:input("x", "f32", {1, 2, g:dim("n", {max = 1000})})))
      g:compile()
      for _, n in ipairs{1, 2, 3, 4, 9} do
        local x = dev:arange("f32", 0, 2 * n):reshape{1, 2, n}
        local got, want = dev:run(g, {x = x}).y, f(x)
        assert.are.same({want.shape, want:read()}, {got.shape, got:read()})
      end
    end)
  end

  it("refuses sizes that differ, at the latest in the run where they do", function()
    local g, k = dev:graph(), 70001
    local x = g:input("x", "u8", g:dim("n", {max = 10 ^ 6}))
    local function first(count) return ops.slice(x, 0, 0, count) end
    support.refused("invalid_argument", function() ops.add(x, first(k)) end, "broadcast")
    support.refused("invalid_argument", function() ops.add(x, ops.pad(first(-1), {1, 0})) end, "broadcast") -- only for n = 0
    g:output("y", ops.concat{first(k - 1), first(k + 1)} + ops.concat{first(k), first(k)})
    g:compile()
    assert.are.same({2, 4, 2, 4}, dev:run(g, {x = dev:buffer("u8", 2, {1, 2})}).y:read())
    support.refused("invalid_argument", function() dev:run(g, {x = dev:buffer("u8", k)}) end, "add: got", "140001", "140002", "want them equal")
  end)

  it("maps a Lua function, as it was at the call", function()
    local x, g, gain = floats({2, 2}, {1, 2, 3, 4}), dev:graph(), 10
    local function scaled(v, w)
      if v > 3 then return 0 end
      return v * gain + w
    end
    g:output("y", ops.sum(ops.map(scaled, g:input("x", "f32", {2, 2}), floats(2, {1, 2})), 1) + 1)
    assert.are.same({11, 21, 31, 0}, ops.map(scaled, x, 1):read())
    gain = 100
    assert.are.same({101, 201, 301, 0}, ops.map(scaled, x, 1):read())
    assert.are.same({{34, 32}, 1}, {dev:run(g:compile(), {x = x}).y:read(), g:summary().nodes})
    assert.are.same({0, 1, 1, 1}, ops.map(function(v) return v > 1 end, x, {dtype = "bool"}):read())

    local extras, whole = {5, 6, 7}, dev:arange("i32", 1, 20001)
    local function steps(v)
      local count = 0
      while v > 1 do v, count = idiv(v, 2), count + 1 end
      return count + extras[count % 3 + 1] + bit.popcount(v)
    end
    assert.are.same({{6, 8, 8, 10}, 22}, {ops.map(steps, whole):read(0, 4), ops.map(steps, whole):get(19999)})
    support.refused("kernel_fault", function() ops.map(function(v) return extras[v] end, whole):read() end, "ops_spec.lua", "out of bounds")
    support.refused("compile", function() ops.map(function(v) return v / 2 end, whole) end, "narrowed")
    support.refused("compile", function() ops.map(function(v) return v + global_id() end, x) end, "a thread's position")
    support.refused("compile", function() ops.map(function(v) print(v) return v end, x) end, "print")
  end)

  it("draws normal numbers", function()
    local x = dev:random("f32", 40000, {seed = 1, normal = true})
    assert.close({ops.mean(x):get(0), ops.var(x):get(0), ops.mean(x ^ 4):get(0) / 3}, {0, 1, 1}, {atol = 0.04})
    support.refused("invalid_argument", function() dev:random("i32", 1, {normal = true}) end, "a float type")
  end)

  it("fuses elementwise operators, unless fuse is false", function()
    for fuse, nodes in pairs{[true] = 1, [false] = 3} do
      local g = dev:graph()
      g:output("y", ops.relu(g:input("x", "f32", 2) * 2 + 1))
      g:compile{fuse = fuse}
      assert.are.same({nodes, {0, 7}}, {g:summary().nodes, dev:run(g, {x = floats(2, {-1, 3})}).y:read()})
    end
  end)
end)

describe("a boolean", function()
  it("is an operand beside a bool, and a value for one", function()
    local mask = dev:buffer("bool", 2, {true, false})
    for i, case in ipairs{
      {dev:full("bool", 2, true), {1, 1}}, {ops.equal(mask, false), {0, 1}}, {ops.logical_or(true, mask), {1, 1}}, {ops.bitwise_xor(mask, true), {0, 1}},
      {ops.where(mask, false, true), {0, 1}}, {ops.where(mask, mask, true), {1, 1}}, {ops.pad(mask, {0, 1}, {value = true}), {1, 0, 1}},
      {ops.scatter(mask, dev:buffer("i32", 1, {1}), true, 0), {1, 1}},
    } do
      assert.are.same({i, "bool", case[2]}, {i, case[1].dtype, case[1]:read()})
    end
    support.refused("invalid_argument", function() return floats(2) * true end, "mul: b: got true, want a number")
  end)
end)
