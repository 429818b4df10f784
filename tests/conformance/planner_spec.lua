local gpu = require "gpu"
local support = require "support"
local refused = support.refused

local dev = support.configure()

local blocks = {{start = 0, stop = 2, size = 100}, {start = 1, stop = 3, size = 60}, {start = 2, stop = 4, size = 90}}

local function temporaryReport(g)
  local path = os.tmpname()
  g:report(path)
  local file = assert(io.open(path))
  local page = file:read("*a")
  file:close()
  os.remove(path)
  return page
end

local function chain(name)
  local g = dev:graph(name)
  local first, second = g:temp("i32", 64, {name = name}), g:temp("i32", 64)
  g:copy(first, g:const("i32", 64, support.list(64)))
  g:launch(support.affine, second, second, first, 2, 0)
  g:copy(g:temp("i32", 64, {fixed = true, name = "cache"}), second)
  return g
end

describe("gpu.plan", function()
  it("lets blocks that are never live together share bytes", function()
    for _, options in ipairs{{}, {effort = 0}, {capacity = 160}, {capacity = "1k", effort = 2.5}} do
      local plan = gpu.plan(blocks, options)
      assert.are.same({160, 160, 3}, {plan.size, plan.lower_bound, #plan.offsets})
      local a, b, c = unpack(plan.offsets)
      assert.are.equal(true, (a + 100 <= b or b + 60 <= a) and (c + 90 <= b or b + 60 <= c))
    end
    assert.are.same({size = 0, lower_bound = 0, offsets = {}}, gpu.plan({}, {capacity = 0}))
  end)

  it("aligns offsets, and not the end", function()
    assert.are.same({size = 164, lower_bound = 164, offsets = {64, 0, 64}}, gpu.plan(blocks, {alignment = 64}))
  end)

  it("takes a summary's tensors as they are", function()
    assert.are.equal(1024, gpu.plan(chain("a"):compile():summary().tensors).size)
  end)

  it("says why a capacity is not met", function()
    refused("out_of_memory", function() gpu.plan(blocks, {capacity = 159}) end, "capacity of 159", "lower bound is 160")
    refused("out_of_memory", function() gpu.plan(blocks, {capacity = 0}) end, "capacity of 0", "lower bound is 160")
  end)

  it("names what is wrong with its input", function()
    for part, arguments in pairs{
      ["blocks: got nil"] = {},
      ["blocks[2]: got 7"] = {{blocks[1], 7}},
      ["blocks[1].stop: got nil"] = {{{start = 0, size = 1}}},
      ["blocks[1].start: got 0.5"] = {{{start = 0.5, stop = 1, size = 1}}},
      ["blocks[1].size: got -1"] = {{{start = 0, stop = 1, size = -1}}},
      ["block 2 of 2: got the stop 1"] = {{blocks[1], {start = 2, stop = 1, size = 1}}},
      ["alignment: got 0"] = {blocks, {alignment = 0}},
      ["capacity: got -1"] = {blocks, {capacity = -1}},
      ["effort: got -1"] = {blocks, {effort = -1}},
      ["want a finite number"] = {blocks, {effort = 1 / 0}},
      ['did you mean "capacity"'] = {blocks, {capacty = 1}},
    } do
      refused("invalid_argument", function() gpu.plan(unpack(arguments)) end, part)
    end
  end)
end)

describe("g:report", function()
  it("writes the nodes and the tensors, with names as text", function()
    support.contains(temporaryReport(chain("<b>&"):compile()), "<title>&lt;b&gt;&amp;: memory", "at node 1", "held by 2 tensors",
      "<td>copy</td>", "<bdi>temp 1</bdi>", ">temp 1</a>", "<td>cache</td>", "fixed, default", "<td>const</td>")
    support.contains(temporaryReport(dev:graph():compile()), "No tensor needs refreshable memory")
  end)

  it("leaves the file as it was when it is refused", function()
    local path, g = os.tmpname(), chain("a")
    refused("failed_precondition", function() g:report(path) end, "not compiled")
    local file = assert(io.open(path))
    assert.are.equal("", file:read("*a"))
    file:close()
    g:compile()
    refused("invalid_argument", function() g:report(path .. "/inside.html") end, "cannot write")
    refused("invalid_argument", function() g:report() end, "path")
    os.remove(path)
  end)
end)
