-- Streams and events. Work on different streams may overlap, yet the results are
-- always those of running the script's commands one by one.
local gpu = require "gpu"
local dev = gpu.device()
local N, STEPS = 10000, 20

local add = gpu.kernel("i32[], i32", function(x, amount)
  local i = global_id()
  if i < #x then x[i] = x[i] + amount end
end)
local multiply = gpu.kernel("i32[], const i32[], const i32[]", function(out, x, y)
  local i = global_id()
  if i < #out then out[i] = x[i] * y[i] end
end)
add:compile(dev)  -- or else the first launch would, inside the timing below
multiply:compile(dev)

local x, y, product = dev:buffer("i32", N), dev:buffer("i32", N), dev:buffer("i32", N)
local left, right = dev:stream(), dev:stream()
local start = left:record()

-- These two chains share no buffer, so neither waits for the other.
for _ = 1, STEPS do
  left:launch(add, N, x, 1)
  right:launch(add, N, y, 2)
end

-- This launch reads what the right stream writes, and the next overwrites what this one
-- reads. gorun sees both conflicts, and makes each stream wait for the other.
left:launch(multiply, N, product, x, y)
right:launch(add, N, y, 1000)

-- An event marks a point in a stream. Wait for one to order work that shares no memory.
left:wait(right:record())
local stop = left:record()
stop:sync()
print(string.format("%d launches in %.3f ms by the device's clock, in %s mode",
  left:stats().launches + right:stats().launches, gpu.elapsed(start, stop) * 1e3, left.mode))

local products, ys = product:read(), y:read()
for i = 1, N do
  assert(products[i] == STEPS * 2 * STEPS, "the product did not see both chains whole")
  assert(ys[i] == 2 * STEPS + 1000, "the last launch was lost")
end

-- A bad access is dropped, and the next wait reports it. The stream stays usable.
local careless = gpu.kernel("i32[]", function(out) out[#out] = 1 end, {block = 1})
left:launch(careless, 1, x)
local ok, err = pcall(left.sync, left)
assert(not ok and err.kind == "kernel_fault")
print(err.kind .. ": " .. err.message)

left:launch(add, N, x, 1)
assert(x:get(0) == STEPS + 1)
