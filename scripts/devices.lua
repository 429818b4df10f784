-- Virtual devices: their three ids, their memory limits, and moving data between them.
local gpu = require "gpu"

-- Two devices of different sizes on the first card.
gpu.configure{
  visible_devices = {0},
  virtual_devices = { {memory_limit = "16MiB"}, {memory_limit = "64MiB"} },
}

-- A physical id is the card's place in the machine, and a platform id its place among
-- the cards that the environment lets through. The virtual id is the N of /device:GPU:N.
print("name           virtual  platform  physical  limit   card")
for _, d in ipairs(gpu.devices()) do
  print(string.format("%-14s %7d %9d %9d  %d MiB  %s (%s)",
    d.name, d.id, d.platform_id, d.physical_id, d.memory_limit / 2^20, d.model, d.backend))
end
local small, large = gpu.device(0), gpu.device("gpu:1")
assert(small.uuid == large.uuid, "both devices are on one card")

local function refused(kind, fn, ...)
  local ok, err = pcall(fn, ...)
  assert(not ok and err.kind == kind, "expected " .. kind)
  print(kind .. ": " .. err.message)
end

-- A limit holds for its own device alone, and running out harms nothing.
refused("out_of_memory", small.alloc, small, "32MiB")
local held = large:alloc("32MiB")
assert(large:memory().used == 32 * 2^20 and small:memory().used == 0)
held:free()

-- A kernel belongs to no device. A buffer belongs to one, and buf:to copies it over.
local square = gpu.kernel("i32[]", function(x)
  local i = global_id()
  if i < #x then x[i] = x[i] * x[i] end
end)
local here = small:buffer("i32", 3, {1, 2, 3})
small:launch(square, #here, here)
refused("invalid_argument", large.launch, large, square, #here, here)

local there = here:to(large)
large:launch(square, #there, there)
assert(table.concat(here:read(), " ") == "1 4 9")
assert(table.concat(there:read(), " ") == "1 16 81")
print("squared on each device in turn: " .. table.concat(there:read(), " "))
