-- Three graphs share one arena for their intermediate tensors. One of them also has a
-- fixed cache, which lies outside the arena and keeps its contents between runs.
local gpu = require "gpu"
local dev = gpu.device()
local N = 4096

local affine = gpu.kernel("f32[], const f32[], f32, f32", function(y, x, a, b)
  local i = global_id()
  if i < #y then y[i] = a * x[i] + b end
end)
local accumulate = gpu.kernel("f32[], const f32[]", function(total, x)
  local i = global_id()
  if i < #total then total[i] = total[i] + x[i] end
end)

-- Starts a graph that applies a * x + b to its input so many times, each into a new temp.
local function chain(name, steps, a, b)
  local g = dev:graph(name)
  local x = g:input("x", "f32", N)
  for _ = 1, steps do
    local y = g:temp("f32", N)
    g:launch(affine, y, y, x, a, b)
    x = y
  end
  return g, x
end

local encode, encoded = chain("encode", 6, 1, 1)  -- x + 6
encode:copy(encode:output("y", "f32", N), encoded)

local attend, attended = chain("attend", 3, 2, 0)  -- 8x, added to all that came before
local cache = attend:temp("f32", N, {fixed = true, name = "cache"})
attend:launch(accumulate, cache, cache, attended)
attend:copy(attend:output("y", "f32", N), cache)

local decode, decoded = chain("decode", 1, 0.5, 0)  -- x / 2
decode:copy(decode:output("y", "f32", N), decoded)

-- Compiling allocates nothing. It plans which temps can share bytes, and says how many it needs.
local graphs, largest = {encode, attend, decode}, 0
print("refreshable  without reuse  fixed")
for _, g in ipairs(graphs) do
  g:compile()
  local s = g:summary()
  print(string.format("%11d %14d %6d", s.refreshable_size, s.unshared_size, s.fixed_size))
  largest = math.max(largest, s.refreshable_size)
end

local function bind(arena)
  for _, g in ipairs(graphs) do g:update_refreshable_feature_memory_base(arena) end
end
bind(dev:alloc(largest))
attend:set_fixed_feature_memory_base_with_type("default", dev:alloc(attend:summary().fixed_size))

local ones = dev:buffer("f32", N)
ones:fill(1)
local function step(count)
  local x = ones
  for _, g in ipairs(graphs) do x = dev:run(g, {x = x}).y end
  for _, v in ipairs(x:read()) do assert(v == count * (1 + 6) * 8 / 2, "a wrong result") end
  print(string.format("run %d gives %g, and the cache holds %g", count, x:get(0), attend:tensor(cache):get(0)))
end
step(1)
step(2)

-- The arena may move between runs. The cache stays where it is.
bind(dev:alloc(largest))
step(3)

for _, g in ipairs(graphs) do
  for _, block in ipairs(g:memory()) do assert(block.owner == "script", "gorun allocated a block") end
end
print(string.format("one arena of %d bytes serves all three", largest))
