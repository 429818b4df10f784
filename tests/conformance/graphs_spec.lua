local gpu = require "gpu"
local support = require "support"
local affine, accumulate, refused = support.affine, support.accumulate, support.refused

local dev = support.configure()

local function ints(...) return dev:buffer("i32", select("#", ...), {...}) end

-- y = a * (x + 1) + {10, 20, 30}
local function pipeline(options)
  local g = dev:graph("pipeline")
  local x, y, a = g:input("x", "i32", 3), g:output("y", "i32", 3), g:scalar("a", "i32")
  local first, second = g:temp("i32", 3, {name = "first"}), g:temp("i32", 3)
  g:launch(affine, first, first, x, 1, 1)
  g:launch(affine, second, second, first, a, 0)
  g:launch(accumulate, 3, second, g:const("i32", 3, {10, 20, 30}))
  g:copy(y, second)
  g:compile(options)
  return g
end

describe("a graph", function()
  it("binds inputs, outputs and scalars anew at each run", function()
    local g, y = pipeline(), ints(0, 0, 0)
    assert.are.same({14, 26, 38}, dev:run(g, {x = ints(1, 2, 3), a = 2}).y:read())
    assert.are.equal(y, dev:stream():run(g, {x = ints(0, 0, 1), a = -1, y = y}).y)
    assert.are.same({9, 19, 28}, y:read())
  end)

  it("leaves earlier runs in flight undisturbed by a new input, output, scalar or base", function()
    local g, streams, xs, ys, arenas = pipeline(), {dev:stream(), dev:stream()}, {}, {}, {}
    for i = 1, 40 do xs[i], arenas[i] = ints(i, 0, 0), dev:alloc(g:summary().refreshable_size) end
    support.delay(streams[1])
    for i = 1, 40 do
      if i % 2 == 0 then g:update_refreshable_feature_memory_base(arenas[i]) end
      ys[i] = streams[i > 20 and 1 + i % 2 or 1]:run(g, {x = xs[i - i % 3 % i], a = i - i % 4}).y
      arenas[i]:free()
    end
    for i, y in ipairs(ys) do
      local a = i - i % 4
      assert.are.same({a * (i - i % 3 % i + 1) + 10, a + 20, a + 30}, y:read())
    end
  end)

  it("keeps its order when inputs and outputs are the same memory", function()
    local g = dev:graph()
    local a, b, y, z = g:input("a", "i32", 2), g:input("b", "i32", 2), g:output("y", "i32", 2), g:output("z", "i32", 2)
    g:launch(affine, 2, y, a, 10, 0)
    g:launch(affine, 2, z, b, 1, 1)
    g:compile()
    assert.are.same({4, 5}, dev:run(g, {a = ints(1, 2), b = ints(3, 4)}).z:read())
    local x = ints(1, 2)
    assert.are.same({11, 21}, dev:run(g, {a = x, b = x, y = x}).z:read())
    dev:run(g, {a = x, b = x, y = x, z = x})
    assert.are.same({101, 201}, x:read())
    local wide = ints(0, 0, 7)
    assert.are.same({21, 8}, dev:run(g, {a = ints(1, 2), b = wide:view(1, 2), y = wide:view(0, 2)}).z:read())
    assert.are.same({4, 5}, dev:run(g, {a = ints(1, 2), b = ints(3, 4)}).z:read())
  end)

  it("keeps an input until its last use, where a copy of another is to take its place", function()
    local g = dev:graph()
    local before, x = g:input("before", "i32", 2), g:input("x", "i32", 2)
    g:output("after", x)
    g:output("old", before)
    g:output("change", x - before)
    g:compile()
    local state, new = ints(1, 2), ints(10, 20)
    assert.are.same({9, 18}, dev:run(g, {before = state, after = state, x = new, old = new}).change:read())
    assert.are.same({{10, 20}, {1, 2}}, {state:read(), new:read()})
    local line = ints(1, 2, 3)
    dev:run(g, {before = state, x = line:view(0, 2), after = line:view(1, 2)})
    assert.are.same({1, 1, 2}, line:read())
  end)

  it("keeps an input and its copy apart while either changes", function()
    for _, changed in ipairs{"x", "y"} do
      local g = dev:graph()
      local t = {x = g:input("x", "i32", 1)}
      t.y = g:output("y", t.x)
      g:launch(accumulate, 1, t[changed], g:const("i32", 1, {10}))
      g:output("sum", t.x + t.y)
      g:compile()
      local x = ints(1)
      assert.are.same({12}, dev:run(g, {x = x, y = x}).sum:read())
      assert.are.same({changed == "y" and 11 or 1}, x:read())
    end
  end)

  it("says why a buffer is no output", function()
    refused("invalid_argument", function() dev:graph():output("y", ints(1)) end, "want a tensor of this graph")
  end)

  it("copies between an input and an output unless they overlap in part", function()
    local g, x = dev:graph(), ints(1, 2, 3, 4)
    g:copy(g:output("y", "i32", 3), g:input("x", "i32", 3))
    g:compile()
    dev:run(g, {x = x:view(0, 3), y = x:view(0, 3)})
    refused("invalid_argument", function() dev:run(g, {x = x:view(0, 3), y = x:view(1, 3)}) end, "overlap")
    assert.are.same({2, 3, 4}, dev:run(g, {x = x:view(1, 3)}).y:read())
  end)

  it("takes scalars of each type, and views at any offset", function()
    for _, dtype in ipairs(support.types) do
      if not support.feature(dtype) or dev.features[support.feature(dtype)] then
        local g, y = dev:graph(), dev:buffer(dtype, 4)
        local store = gpu.kernel(dtype .. "[], " .. dtype, function(out, v) out[0] = v end, {block = 1})
        g:launch(store, 1, g:output("y", dtype, 1), g:scalar("v", dtype))
        g:compile()
        for i = 1, 3 do dev:run(g, {y = y:view(i, 1), v = 40 * i}) end
        assert.are.same({0, 40, 80, 120}, y:read())
      end
    end
  end)

  it("uses a buffer as it is, in order with the commands around it", function()
    local g, total, step, s = dev:graph(), ints(0, 0), ints(1, 2), dev:stream()
    g:launch(accumulate, 2, total, step)
    g:compile()
    support.delay(s)
    assert.are.same({}, s:run(g))
    step:fill(10)
    dev:launch(affine, 2, total, total, 2, 0)
    step:free()
    s:run(g, {})
    assert.are.same({12, 14}, total:read())
  end)

  it("has views of tensors, and tensors as outputs", function()
    local g = dev:graph()
    local x, t = g:input("x", "i32", 3), g:temp("i32", {2, 2})
    g:copy(t:view(1, 3), x)
    g:launch(affine, 1, t:view(0, 1), x:view(2, 1), -1, 0)
    g:output("t", t)
    g:output("byte", x:view(1, 1, "u8"))
    refused("invalid_argument", function() t:view(3, 2) end)
    g:compile()
    local out = dev:run(g, {x = ints(1, 258, 3)})
    assert.are.same({{2, 2}, {-3, 1, 258, 3}, {2}}, {out.t.shape, out.t:read(), out.byte:read()})
  end)

  it("may be empty, or have empty tensors", function()
    local g = dev:graph()
    local y = g:output("y", "i32", {0, 2})
    g:launch(accumulate, y, y, g:temp("i32", 0, {fixed = true}))
    g:copy(y, g:const("i32", 0, {}))
    g:compile()
    assert.are.same({{0, 2}, {}}, {dev:run(g).y.shape, g:memory()})
  end)

  it("checks what a run binds, and allocates nothing when it refuses", function()
    local g, x, floats, short = pipeline(), ints(1, 2, 3), dev:buffer("f32", 3), ints(1)
    local before = dev:memory().used
    refused("invalid_argument", function() dev:run(g, {a = 1}) end, "pipeline", '"x"', "i32[3]")
    refused("invalid_argument", function() dev:run(g, {x = x}) end, '"a"')
    refused("invalid_argument", function() dev:run(g, {x = x, a = 1, yy = x}) end, "yy", '"y"')
    refused("invalid_argument", function() dev:run(g, {x = floats, a = 1}) end, "f32[3]", "i32[3]")
    refused("invalid_argument", function() dev:run(g, {x = x, a = 1, y = short}) end, "i32[1]", "i32[3]")
    refused("invalid_argument", function() dev:run(g, {x = x, a = 1.5}) end, "1.5")
    assert.are.same({before, {}}, {dev:memory().used, g:memory()})
  end)

  it("is built, then compiled, then run", function()
    local g = dev:graph()
    local x = g:input("x", "i32", 1)
    refused("invalid_argument", function() g:scalar("x", "i32") end, '"x"')
    refused("invalid_argument", function() g:copy(g:const("i32", 1, {1}), x) end, "constant")
    refused("invalid_argument", function() g:launch(accumulate, 1, g:const("i32", 1, {1}), x) end, "constant")
    refused("invalid_argument", function() g:launch(accumulate, 1, x, dev:graph():temp("i32", 1)) end, "another graph")
    refused("invalid_argument", function() dev:launch(accumulate, 1, x, x) end, "tensor")
    refused("invalid_argument", function() g:temp("i32", 1, {memory_type = "host", fixed = true}) end, "host", "p2p")
    refused("failed_precondition", function() dev:run(g, {x = ints(1)}) end, "compile")
    refused("failed_precondition", function() g:summary() end, "compile")
    g:compile()
    assert.are.equal(0, g:summary().nodes)
    refused("failed_precondition", function() g:temp("i32", 1) end, "compiled")
    refused("failed_precondition", function() g:copy(x, x) end, "compiled")
  end)

  it("allocates nothing to compile, its blocks at the first run, and then only outputs", function()
    local x, y = ints(1, 2, 3), ints(0, 0, 0)
    local before = dev:memory().used
    local g = pipeline()
    local summary = g:summary()
    assert.are.same({before, {}}, {dev:memory().used, g:memory()})
    for _ = 1, 2 do
      dev:run(g, {x = x, y = y, a = 1})
      assert.are.equal(before + summary.const_size + summary.feature_size, dev:memory().used)
    end
    local out = dev:run(g, {x = x, a = 1}).y
    assert.are.equal(before + summary.const_size + summary.feature_size + out.nbytes, dev:memory().used)
  end)
end)

describe("the plan", function()
  local function chain(options)
    local g = dev:graph()
    local t = g:input("x", "i32", 1024)
    for _ = 1, 6 do
      local from = t
      t = g:temp("i32", 1024)
      g:launch(affine, t, t, from, 2, 1)
    end
    g:copy(g:output("y", "i32", 1024), t)
    g:compile(options)
    assert.are.equal(63, dev:run(g, {x = dev:buffer("i32", 1024)}).y:get(1023))
    return g:summary()
  end

  it("shares bytes only between tensors that are never live together, the same way each time", function()
    local summary = chain()
    assert.are.same({2 * 4096, 2 * 4096, 6 * 4096, 7, true}, {
      summary.refreshable_size, summary.lower_bound, summary.unshared_size, summary.nodes, summary.static,
    })
    for i = 2, 6 do assert(math.abs(summary.tensors[i].offset - summary.tensors[i - 1].offset) >= 4096) end
    assert.are.same(summary, chain())
    assert.are.equal(2 * 4096, chain{effort = 0}.refreshable_size)
  end)

  it("gives each tensor its own bytes without reuse", function()
    assert.are.equal(6 * 4096, chain{reuse = false}.refreshable_size)
  end)
end)

describe("a dynamic graph", function()
  -- y = n * x, by way of a temp, and count = {n}
  local function dynamic()
    local g = dev:graph()
    local n = g:dim("n", {max = 600})
    local x, t = g:input("x", "i32", {n, 2}), g:temp("i32", {n, 2})
    g:launch(affine, t, t, x, n, 0)
    g:launch(affine, n, g:output("count", "i32", 1), g:const("i32", 1, {1}), n, 0)
    g:copy(g:output("y", "i32", {n, 2}), t)
    g:compile()
    return g
  end

  it("is planned at its max, and takes its size from each run's inputs", function()
    local g, s, outs, sizes = dynamic(), dev:stream(), {}, {3, 600, 0, 1, 300}
    assert(g:summary().static == false and g:summary().refreshable_size >= 600 * 2 * 4)
    support.delay(s)
    for i, n in ipairs(sizes) do outs[i] = s:run(g, {x = dev:buffer("i32", {n, 2}, support.list(2 * n))}) end
    for i, n in ipairs(sizes) do
      assert.are.same({{n, 2}, {n}}, {outs[i].y.shape, outs[i].count:read()})
      assert.are.same(support.list(2 * n, function(j) return j * n end), outs[i].y:read())
    end
  end)

  it("has shapes that agree from a dimension's min on, and refuses a run below it", function()
    local g, ops = dev:graph(), gpu.ops
    local x = g:input("x", "i32", g:dim("n", {min = 1, max = 8}))
    g:output("y", x + ops.concat({ops.slice(x, 0, 1), ops.slice(x, 0, 0, 1)}, 0))
    assert.are.same({3, 5, 4}, dev:run(g:compile(), {x = dev:buffer("i32", 3, {1, 2, 3})}).y:read())
    refused("invalid_argument", function() dev:run(g, {x = dev:buffer("i32", 0)}) end, "got 0", "no less than 1")
    refused("invalid_argument", function() dev:graph():dim("n", {min = 9, max = 8}) end, "min 9")
  end)

  it("reshapes to a product of dimensions' differences", function()
    local g = dev:graph()
    local x = g:input("x", "i32", {g:dim("rows", {max = 4}), g:dim("columns", {min = 1, max = 8})})
    g:output("y", (gpu.ops.slice(x, 1, 1) + 1):reshape(x.shape[1] * (x.shape[2] - 1)))
    assert.are.same({3, 4, 6, 7}, dev:run(g:compile(), {x = dev:buffer("i32", {2, 3}, {1, 2, 3, 4, 5, 6})}).y:read())
  end)

  it("has dimensions in extents and views, and a fixed tensor that outlasts them", function()
    local count = gpu.kernel("i32[]", function(x) x[global_id(1) * 4 + global_id(0)] = group_count(0) end, {block = 1})
    local g = dev:graph()
    local columns, rows, cache = g:dim("columns", {max = 4}), g:dim("rows", {max = 2}), g:temp("i32", 8, {fixed = true})
    g:input("x", "u8", {rows, columns})
    g:launch(count, {columns, rows}, cache)
    g:copy(g:output("y", "i32", columns), cache:view(4, columns))
    g:compile()
    for _, shape in ipairs{{2, 4}, {1, 3}, {2, 1}} do dev:run(g, {x = dev:buffer("u8", shape)}) end
    assert.are.same({1, 4}, dev:run(g, {x = dev:buffer("u8", {0, 2})}).y:read())
    assert.are.same({1, 3, 3, 4, 1, 4, 4, 4}, g:tensor(cache):read())
  end)

  it("refuses a size past the max, and sizes that disagree", function()
    local g = dynamic()
    refused("invalid_argument", function() dev:run(g, {x = dev:buffer("i32", {601, 2})}) end, '"n"', "601", "600")
    refused("invalid_argument", function() dev:run(g, {x = dev:buffer("i32", {2, 2}), y = dev:buffer("i32", {3, 2})}) end, "[3, 2]", "[2, 2]")
    refused("invalid_argument", function() dev:run(g, {x = dev:buffer("i32", 4)}) end, "i32[4]")
    assert.are.same({1}, dev:run(g, {x = dev:buffer("i32", {1, 2})}).count:read())
  end)
end)
