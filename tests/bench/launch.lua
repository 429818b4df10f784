-- What a small launch costs from a script: an axpy over 1,024 floats, with every
-- check on. It is the twin of peers/cuda.c and peers/vulkan.c.
--
--   gorun launch.lua lua|native NAME...
--
-- It prints lines of "name<TAB>value": medians in microseconds, or for
-- host_memory, resident MiB.
local gpu = require "gpu"

local N, LAUNCHES, CHAIN = 1024, 20000, 100

local kernels = {
  lua = function()
    return gpu.kernel("f32[], const f32[], f32, i32", function(y, x, a, n)
      local i = global_id()
      if i < n then y[i] = y[i] + a * x[i] end
    end)
  end,
  native = function()
    return gpu.kernel{file = "peers/axpy.comp", cuda = [[
      extern "C" __global__ void axpy(float *y, const float *x, float a, unsigned n) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] += a * x[i];
      }]]}
  end,
}
local axpy = assert(kernels[arg[1]], "the first argument is lua or native")()

local dev = gpu.device()
local s, x, y = dev:stream(), dev:buffer("f32", N), dev:buffer("f32", N)
x:fill(1)

-- Runs step, which adds `added` to each element of y, and prints its median time
-- divided by `per`.
local function report(name, repeats, per, added, step)
  local times = {}
  y:fill(0)
  local warm = math.ceil(repeats / 10)
  for i = 1, warm + repeats do
    local start = gpu.now()
    step()
    if i > warm then times[i - warm] = gpu.now() - start end
  end
  assert(y:get(N - 1) == (warm + repeats) * added, "the result is wrong")
  table.sort(times)
  print(("%s\t%.3f"):format(name, times[math.ceil(repeats / 2)] / per * 1e6))
end

local function launch_many(count)
  for _ = 1, count do s:launch(axpy, N, y, x, 1, N) end
  s:sync()
end

local function resident_mib()
  local status = assert(io.open("/proc/self/status"))
  local kib = status:read("*a"):match("VmRSS:%s*(%d+)")
  status:close()
  return tonumber(kib) / 1024
end

local cases = {}

function cases.launch()
  report("launch", 11, LAUNCHES, LAUNCHES, function() launch_many(LAUNCHES) end)
end

-- No two launches in flight write the same buffer, but for each 1,000th.
function cases.launch_independent()
  local targets = {y}
  for i = 2, 1000 do targets[i] = dev:buffer("f32", N) end
  report("launch_independent", 11, LAUNCHES, LAUNCHES / #targets, function()
    for _ = 1, LAUNCHES / #targets do
      for i = 1, #targets do s:launch(axpy, N, targets[i], x, 1, N) end
    end
    s:sync()
  end)
end

function cases.launch_sync()
  report("launch_sync", 10001, 1, 1, function()
    s:launch(axpy, N, y, x, 1, N)
    s:sync()
  end)
end

function cases.graph_100()
  local g = dev:graph()
  for _ = 1, CHAIN do g:launch(axpy, N, y, x, 1, N) end
  g:compile()
  report("graph_100", 501, 1, CHAIN, function()
    s:run(g)
    s:sync()
  end)
end

function cases.upload_1gib()
  local data, target = ("\1"):rep(2 ^ 30), dev:alloc("1GiB")
  report("upload_1gib", 5, 1, 0, function()
    target:write(data)
    dev:sync()
  end)
  assert(target:get(2 ^ 30 - 1) == 1, "the upload is wrong")
end

function cases.host_memory()
  launch_many(1e6)
  print(("host_memory_1e6\t%.1f"):format(resident_mib()))
  launch_many(9e6)
  print(("host_memory_1e7\t%.1f"):format(resident_mib()))
  assert(y:get(0) >= 1e7, "the result is wrong")
end

for i = 2, #arg do assert(cases[arg[i]], "no such case: " .. arg[i])() end
