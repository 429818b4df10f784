local gpu = require "gpu"
local dev, version = gpu.device(), require "version"

local affine = gpu.kernel("f32[], const f32[], const f32[], f32", function(y, x, w, a)
  local i = global_id()
  if i < #y then y[i] = a * x[i] + w[i] end
end):compile(dev)

local poke = gpu.kernel("f32[], i32", function(x, i) x[i] = 1 end):compile(dev)

local spin = gpu.kernel("i32[], i32", function(x, steps)
  while x[0] ~= steps do x[0] = (x[0] + 1) % 1000000 end
end, {block = 1}):compile(dev)

local SIZE = 64

local weights = gpu.once("weights", function()
  local w = {}
  for i = 1, SIZE do w[i] = i - 1 end
  return dev:buffer("f32", SIZE, w)
end)

-- Each version has a graph of its own, which all its states share.
local graph = gpu.once("graph " .. version, function()
  local g = dev:graph()
  local x, between, y = g:input("x", "f32", SIZE), g:temp("f32", SIZE), g:output("y", "f32", SIZE)
  g:launch(affine, between, between, x, weights, 1)
  g:launch(poke, 1, g:temp("f32", 1), g:scalar("at", "i32"))
  g:launch(affine, y, y, between, weights, version)
  return g:compile()
end)

local M = {}

function M.launch(data)
  local x = dev:buffer("f32", #data, data)
  dev:launch(affine, #x, x, x, weights, version)
  return version, x
end

function M.keep(data)
  return version, gpu.keep(select(2, M.launch(data)))
end

function M.graph(data, at)
  return version, dev:run(graph, {x = dev:buffer("f32", #data, data), at = at}).y
end

function M.ends(data)
  return version, {data[1], data[#data]}
end

function M.fault(at)
  dev:launch(poke, 1, dev:buffer("f32", 1), at)
end

function M.raise(message)
  M.fault(1)
  error(message)
end

function M.exhaust()
  return dev:alloc(1000), dev:alloc(dev.memory_limit + 1)
end

-- Only the cpu can stop a kernel, so only there does this one never end.
function M.spin()
  dev:launch(spin, 1, dev:buffer("i32", 1), dev.backend == "cpu" and -1 or 2000)
  while true do end
end

return M
