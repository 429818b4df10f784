local gpu = require "gpu"
local dev = gpu.device()

local scale = gpu.kernel("f32[], f32", function(x, a)
  local i = global_id()
  if i < #x then x[i] = a * x[i] + 1 end
end):compile(dev)

local churn = gpu.kernel("f32[], i32", function(x, steps)
  local i = global_id()
  local v = f32(i)
  for _ = 1, steps do v = fma(v, 0.999, 0.5) end
  if i < #x then x[i] = v end
end):compile(dev)

local small = dev:buffer("f32", 1024)

local M = {}

function M.empty() end

function M.roundtrip(data, a)
  local x = dev:buffer("f32", #data, data)
  dev:launch(scale, #x, x, a)
  return x
end

function M.launch_and_sync()
  dev:launch(scale, #small, small, 0.5)
  dev:sync()
end

-- Several times the threads that the device's multiprocessors hold at once.
function M.fill(steps)
  for _ = 1, 4 do dev:launch(churn, math.max(dev.compute_units, 1) * 8192, small, steps) end
end

return M
