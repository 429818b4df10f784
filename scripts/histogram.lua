-- A histogram by atomics. Each group counts in shared memory, where contention is cheap,
-- and then adds its counts to the result.
local gpu = require "gpu"
local dev = gpu.device()
local N, BINS, GROUPS = 100000, 16, 32

local function bin_of(v) return math.min(i32(v * BINS), BINS - 1) end  -- inlined in the kernel

local histogram = gpu.kernel("u32[], const f32[]", function(bins, x)
  local counts, t = shared("u32", BINS), local_id()
  if t < BINS then counts[t] = 0 end  -- shared memory starts undefined
  barrier()
  for i = global_id(), #x - 1, group_size() * group_count() do
    atomic_add(counts, bin_of(x[i] * x[i]), 1)
  end
  barrier()
  if t < BINS then atomic_add(bins, t, counts[t]) end
end)

-- Multiples of 1/256 have exact squares, so the host's f64 picks the same bins.
local values, want = {}, {}
math.randomseed(1)
for i = 1, N do
  values[i] = math.random(0, 255) / 256
  local bin = math.floor(values[i] ^ 2 * BINS) + 1
  want[bin] = (want[bin] or 0) + 1
end

local bins = dev:buffer("u32", BINS)
dev:launch(histogram, {grid = GROUPS}, bins, dev:buffer("f32", N, values))

print("the squares of " .. N .. " uniform numbers")
for bin, count in ipairs(bins:read()) do
  print(string.format("%.3f %6d %s", (bin - 1) / BINS, count, string.rep("#", math.floor(count / 500))))
  assert(count == want[bin], "a wrong count")
end
