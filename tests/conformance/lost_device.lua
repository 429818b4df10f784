-- Loses CUDA to a wild store, which only a process of its own can afford.
local gpu = require "gpu"
local support = require "support"

local dev, neighbour = support.configure{virtual_per_physical = 2}
local x, s = neighbour:buffer("i32", 1), neighbour:stream()
neighbour:sync()

dev:launch(gpu.kernel{ptx = [[
.version 6.0
.target sm_52
.address_size 64
.visible .entry wild()
{
  .reg .b64 %nowhere;
  mov.u64 %nowhere, 8;
  st.global.u64 [%nowhere], %nowhere;
  ret;
}
]]}, 1)

for _, call in ipairs{
  function() dev:sync() end, function() dev:alloc(1) end, function() neighbour:alloc(1) end, function() x:read() end,
  function() s:launch(support.accumulate, 1, x, x) end, function() s:sync() end, function() neighbour:stream() end,
} do
  support.refused("device_lost", call)
end
x:free()
s:free()
print("every call failed")
