-- Times a large matmul on the default device, and prints "name<TAB>microseconds" for each type.
-- With GORUN_CUBLAS=off it times gorun's own kernels under CUDA. peers/matmul.py is the same in PyTorch.
--
--   gorun matmul.lua [SIDE]
local gpu = require "gpu"
local dev = gpu.device()
local stream = dev:stream()
local side = assert(tonumber(... or 4096), "want a number for SIDE")
local SAMPLES, BATCH, WARM_UP_SECONDS = 15, 10, 0.3

local function time(type)
  local function random(seed) return dev:random(type, {side, side}, {seed = seed, low = -1, high = 1}) end
  local g = dev:graph()
  g:output("c", gpu.ops.matmul(g:input("a", type, {side, side}), random(1)))
  g:compile()
  local named = {a = random(2), c = dev:buffer(type, {side, side})}

  -- The device's time for one product among several in a row.
  local function sample()
    stream:run(g, named)
    local start = stream:record()
    for _ = 1, BATCH do stream:run(g, named) end
    local stop = stream:record()
    stop:sync()
    return gpu.elapsed(start, stop) / BATCH
  end
  sample()
  local warm, times = gpu.now() + WARM_UP_SECONDS, {}
  while gpu.now() < warm do sample() end
  for i = 1, SAMPLES do times[i] = sample() end
  table.sort(times)
  return times[(SAMPLES + 1) / 2]
end

for _, type in ipairs{"f32", "f16"} do
  print(("matmul_%s\t%.1f"):format(type, 1e6 * gpu.scope(function() return time(type) end)))
end
