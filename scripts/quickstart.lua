-- A first tour: virtual devices, a kernel, a stream, and a graph with bound memory.
-- It needs no other file and no compiler, and runs on the cpu when there is no GPU.
local gpu = require "gpu"

local function show(label, buffer, want)
  local got = table.concat(buffer:read(), " ")
  print(label .. got)
  assert(got == want, "expected " .. want)
end

-- One card becomes two devices, each with a memory limit of its own.
gpu.configure{ visible_devices = {0}, virtual_per_physical = 2 }
for _, d in ipairs(gpu.devices()) do
  print(string.format("%s  %s, %s, %d MiB", d.name, d.model, d.backend, math.floor(d.memory_limit / 2^20)))
end
local dev = gpu.devices()[#gpu.devices()]

-- A kernel is a Lua function that every thread runs once. Buffers count from 0.
local axpy = gpu.kernel("f32[], const f32[], const f32[], f32", function(out, x, y, a)
  local i = global_id()
  if i < #out then out[i] = a * x[i] + y[i] end
end)

-- A launch returns at once. A read waits for the work that writes the buffer.
local x = dev:buffer("f32", 4, {1, 2, 3, 4})
local y = dev:buffer("f32", 4, {10, 20, 30, 40})
local out = dev:buffer("f32", 4)
local stream = dev:stream()
stream:launch(axpy, #out, out, x, y, 2)
show("2x + y        = ", out, "12 24 36 48")

-- A graph is described once and replayed as one command. Its temps live in feature memory.
local g = dev:graph("two steps")
local gx, gy, a = g:input("x", "f32", 4), g:input("y", "f32", 4), g:scalar("a", "f32")
local between, result = g:temp("f32", 4), g:output("result", "f32", 4)
g:launch(axpy, between, between, gx, gy, a)
g:launch(axpy, result, result, between, gx, 2)
g:compile()

-- The script may supply that memory itself.
local arena = dev:alloc(g:summary().feature_size)
g:update_feature_memory_base(arena)
show("2(3x + y) + x = ", stream:run(g, {x = x, y = y, a = 3}).result, "27 54 81 108")

local block = g:memory()[1]
print(string.format("%s memory: %d bytes, owned by the %s", block.kind, block.size, block.owner))
assert(block.owner == "script")
