-- What the benchmarks of operators and large kernels share.
local gpu = require "gpu"
local M = {}
local SAMPLES, SAMPLE_SECONDS, LONG_CALL_SECONDS = 15, 0.002, 0.02
-- Under Vulkan a card lowers its clocks while it idles, as during a long compilation, and takes so many seconds to raise them.
local FROM_IDLE = 0.3
local warm_up = FROM_IDLE
local later_warm_up = assert(tonumber(os.getenv("BENCH_WARM_UP") or warm_up), "want seconds for BENCH_WARM_UP")
local here = debug.getinfo(1, "S").source:match("^@?(.*[/\\])") or ""

-- Returns the median of an odd count of samples, after a warm-up.
function M.median(count, sample)
  sample()
  local warm, times = gpu.now() + warm_up, {}
  while gpu.now() < warm do sample() end
  warm_up = later_warm_up
  for i = 1, count do times[i] = sample() end
  table.sort(times)
  return times[(count + 1) / 2]
end

-- Returns the host's seconds for one call among many in a row, from an idle device to an idle device.
-- It suits calls of any length, and counts the host's work where that is what limits them.
function M.calls(call)
  local dev = gpu.device()
  local function sample(batch)
    dev:sync()
    local start = gpu.now()
    for _ = 1, batch do call() end
    dev:sync()
    return (gpu.now() - start) / batch
  end
  local first = sample(1)
  if first > LONG_CALL_SECONDS and dev.backend == "vulkan" then -- it may be long only for the clocks
    local warm = gpu.now() + FROM_IDLE
    repeat sample(1) until gpu.now() > warm
  end
  local once = math.min(first, sample(1))
  if once > LONG_CALL_SECONDS then return once end
  local batch = math.ceil(SAMPLE_SECONDS / once)
  batch = math.max(2, math.ceil(SAMPLE_SECONDS / sample(batch))) -- a short call alone is mostly the wait
  return M.median(5, function() return sample(batch) end)
end

-- Prints "name<TAB>microseconds": the median of the device's time for one of a batch of calls in a row,
-- each of which queues work on the stream.
function M.report(name, stream, batch, call)
  local function sample()
    for i = 1, batch do call(i) end -- so that the device is busy until the host has queued what is timed
    local start = stream:record()
    for i = 1, batch do call(i) end
    return gpu.elapsed(start, stream:record()) / batch
  end
  print(("%s\t%.1f"):format(name, 1e6 * M.median(SAMPLES, sample)))
end

local function hash(seed) -- 24 bits for this thread
  local a = u32((u32(global_id()) + seed * 1021) * 0x2C1B3C6D)
  local b = u32(u32(bit.bxor(a, bit.rshift(a, 15))) * 0x297A2D39)
  return i32(bit.rshift(bit.bxor(b, bit.rshift(b, 15)), 8))
end

-- They are made here, so that no caller's scope frees them.
local fillers = {}
for _, type in ipairs{"f16", "bf16", "f32", "f64"} do
  fillers[type] = gpu.kernel(type .. "[], u32, f32, f32", function(y, seed, low, span)
    if global_id() < #y then y[global_id()] = f32(f32(hash(seed)) * span / 2 ^ 24 + low) end
  end)
end
for _, type in ipairs{"u8", "i32", "i64"} do
  fillers[type] = gpu.kernel(type .. "[], u32, i32, i32", function(y, seed, low, span)
    local value = hash(seed) % span + low
    if global_id() >= #y then return end
    if type == "u8" then y[global_id()] = u8(value) else y[global_id()] = value end
  end)
end
fillers.bool = fillers.u8

-- Returns a buffer for the record {type, shape, seed, low, high}, with values from low to below high. It has the same
-- bits as array in peers/ops.py gives, if for floats high - low is a power of two.
function M.array(record)
  local dev = gpu.device()
  local buffer = dev:buffer(record.type, record.shape)
  dev:launch(fillers[record.type], #buffer, buffer, record.seed, record.low, record.high - record.low)
  return buffer
end

-- Returns a buffer of numbers from -1 to 1. The device makes them, which is quicker than dev:random.
function M.random(type, shape, seed)
  return M.array{type = type, shape = shape, seed = seed, low = -1, high = 1}
end

function M.path(example) return here .. "../../scripts/" .. example .. ".lua" end

-- Runs one of the example scripts, which checks its kernel, and returns what that returns.
function M.example(name, ...)
  local script = assert(loadfile(M.path(name)))
  return setfenv(script, setmetatable({print = function() end}, {__index = _G}))(...)
end

return M
