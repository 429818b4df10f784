-- The least that a process does to get one result. peers/first.py is its twin.
local gpu = require "gpu"
local double = gpu.kernel("f32[]", function(x)
  local i = global_id()
  if i < #x then x[i] = 2 * x[i] end
end)
local dev = gpu.device()
local x = dev:buffer("f32", 3, {1, 2, 3})
dev:launch(double, #x, x)
assert(x:get(2) == 6, "the result is wrong")
