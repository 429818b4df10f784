local gpu = require "gpu"
local support = require "support"
local refused = support.refused

local dev = support.configure()

local function new_kernel() return gpu.kernel("i32[]", function(x) x[0] = 1 end, {block = 1}) end

describe("free", function()
  after_each(support.remove_files)

  local function ends(object, uses)
    object:free()
    object:free()
    for _, use in ipairs(uses) do refused("failed_precondition", use, "freed") end
  end

  it("ends a buffer", function()
    local x, y = dev:buffer("i32", 1), dev:buffer("i32", 1)
    ends(x, {
      function() x:read() end, function() x:get(0) end, function() x:bytes() end, function() x:write{1} end, function() x:fill(1) end,
      function() x:view(0, 1) end, function() x:to(dev) end, function() dev:import(x) end, function() local _ = #x end,
      function() local _ = x.shape end, function() x:save(support.path(".npy")) end, function() gpu.save(support.path(".npz"), {x = x}) end,
      function() dev:copy(x, y) end, function() dev:copy(y, x) end, function() dev:graph():copy(y, x) end,
      function() dev:launch(support.accumulate, 1, y, x) end, function() dev:launch(support.accumulate, x, y, y) end,
    })
  end)

  it("ends a stream, whose work still runs", function()
    local s, x, event, g = dev:stream(), dev:buffer("i32", 1, {2}), dev:stream():record(), dev:graph()
    g:compile()
    support.delay(s)
    s:launch(support.accumulate, 1, x, x)
    ends(s, {
      function() s:launch(support.accumulate, 1, x, x) end, function() s:copy(x, x) end, function() s:run(g) end, function() s:sync() end,
      function() s:done() end, function() s:record() end, function() s:wait(event) end, function() s:stats() end, function() local _ = s.mode end,
    })
    assert.are.equal(4, x:get(0))
  end)

  it("ends an event", function()
    local s = dev:stream()
    local event, other = s:record(), s:record()
    ends(event, {
      function() event:sync() end, function() s:wait(event) end, function() gpu.elapsed(event, other) end, function() gpu.elapsed(other, event) end,
    })
  end)

  it("ends a kernel, but not the graphs that hold it", function()
    local k, x, g = new_kernel(), dev:buffer("i32", 1), dev:graph()
    g:launch(k, 1, x)
    ends(k, {
      function() dev:launch(k, 1, x) end, function() k:compile(dev) end, function() k:source("ptx") end, function() g:launch(k, 1, x) end,
      function() local _ = k.name end,
    })
    g:compile()
    dev:run(g)
    assert.are.equal(1, x:get(0))
  end)

  it("ends a graph, whose run still finishes, and gives its memory back", function()
    local y, g, s = dev:buffer("i32", 1), dev:graph(), dev:stream()
    local t = g:temp("i32", 1, {fixed = true})
    g:copy(t, g:const("i32", 1, {5}))
    g:copy(y, t)
    g:compile()
    support.delay(s)
    local before = dev:memory().used
    s:run(g)
    ends(g, {
      function() dev:run(g) end, function() g:summary() end, function() g:memory() end, function() g:tensor(t) end, function() g:compile() end,
      function() g:temp("i32", 1) end, function() t:view(0, 1) end, function() g:set_const_memory_base(y) end,
    })
    assert.are.equal(5, y:get(0))
    assert(dev:memory().used <= before)
  end)
end)

describe("gpu.scope", function()
  it("frees what its function made, except what that returns", function()
    local outer, inner, s, k, g = dev:alloc(1), nil, nil, nil, nil
    local before = dev:memory().used
    local kept, nothing, nested, number = gpu.scope(function()
      inner, s, k, g = dev:alloc(100), dev:stream(), new_kernel(), dev:graph()
      outer:view(0, 1)
      local cycle = {deep = {dev:alloc(2)}}
      cycle.again = cycle
      return dev:alloc(1), nil, cycle, 4
    end)
    assert.are.same({before + 3, 0, 0, 0, 4}, {dev:memory().used, outer:get(0), kept:get(0), nested.deep[1]:get(1), number})
    assert.are.equal(nil, nothing)
    for _, use in ipairs{function() inner:read() end, function() s:sync() end, function() k:compile(dev) end, function() g:compile() end} do
      refused("failed_precondition", use, "freed")
    end
  end)

  it("keeps the memory of a view that it returns", function()
    assert.are.same({2}, gpu.scope(function() return dev:buffer("i32", 2, {1, 2}):view(1, 1) end):read())
  end)

  it("frees on an error, which passes through unchanged", function()
    local before, raised = dev:memory().used, {}
    local ok, err = pcall(gpu.scope, function() error(dev:alloc(8) and raised) end)
    assert(not ok and err == raised)
    refused("invalid_argument", function() gpu.scope(function() dev:alloc(8):get(8) end) end)
    assert.are.equal(before, dev:memory().used)
  end)

  it("hands what it returns to the scope around it", function()
    local x
    gpu.scope(function()
      x = gpu.scope(function() return dev:alloc(1) end)
      assert.are.equal(0, x:get(0))
    end)
    refused("failed_precondition", function() x:read() end)
  end)
end)

describe("an error", function()
  it("has a kind and a message with its line, and serves as text", function()
    local line = debug.getinfo(1, "l").currentline + 1
    local _, err = pcall(function() dev:buffer("f33", 1) end)
    assert.are.equal("invalid_argument", err.kind)
    support.contains(err.message, "lifetime_spec.lua:" .. line .. ":", "f33", "f32")
    assert.are.same({err.message, "<" .. err.message .. ">", err.message .. 1}, {tostring(err), "<" .. err .. ">", err .. 1})
    assert.are.equal("f33", err:match("f33"))
    assert.are.equal("<" .. err.message .. ">", ("<%s>"):format(err))
  end)
end)
