-- What the benchmarks of large kernels share.
local gpu = require "gpu"
local M = {}
local SAMPLES, WARM_UP_SECONDS = 15, 0.3
local here = debug.getinfo(1, "S").source:match("^@?(.*[/\\])") or ""

-- Prints "name<TAB>microseconds": the median of the device's time for one of a batch of calls in a row,
-- each of which queues work on the stream.
function M.report(name, stream, batch, call)
  local function sample()
    call(0) -- so that the device is busy when the timing starts
    local start = stream:record()
    for i = 1, batch do call(i) end
    return gpu.elapsed(start, stream:record()) / batch
  end
  sample()
  local warm, times = gpu.now() + WARM_UP_SECONDS, {}
  while gpu.now() < warm do sample() end
  for i = 1, SAMPLES do times[i] = sample() end
  table.sort(times)
  print(("%s\t%.1f"):format(name, 1e6 * times[(SAMPLES + 1) / 2]))
end

-- Returns a buffer of numbers from -1 to 1. The device makes them, which is quicker than dev:random.
function M.random(type, shape, seed)
  local dev = gpu.device()
  local buffer = dev:buffer(type, shape)
  dev:launch(gpu.kernel(type .. "[], u32", function(y, from)
    if global_id() < #y then y[global_id()] = 2 * random(from, global_id()) - 1 end
  end), #buffer, buffer, seed)
  return buffer
end

function M.path(example) return here .. "../../scripts/" .. example .. ".lua" end

-- Runs one of the example scripts, which checks its kernel, and returns what that returns.
function M.example(name, ...)
  local script = assert(loadfile(M.path(name)))
  return setfenv(script, setmetatable({print = function() end}, {__index = _G}))(...)
end

return M
