-- Times Lua kernels, unchecked and checked, beside the same algorithms in CUDA C or GLSL.
--   gorun --backend cuda tests/bench/kernels.lua [DIVISOR]
-- It prints "name<TAB>microseconds": the median of the device's time for one launch.
-- DIVISOR, a power of two up to 128, divides the matrices' side, and its square the vectors.
local gpu = require "gpu"
local dev = gpu.device()

local divisor = tonumber((...) or 1)
assert(divisor and divisor >= 1 and divisor <= 128 and math.frexp(divisor) == 0.5,
  "the divisor must be a power of two from 1 to 128")
local LENGTH, SIDE = 2 ^ 26 / divisor ^ 2, 2048 / divisor
local WARM_UP, ROUNDS, BATCH = 2, 15, 4

local here = arg[0]:match("^(.*[/\\])") or ""

local function shader(name)
  local compiled = io.open(here .. "kernels/" .. name .. ".spv", "rb")
  if compiled then compiled:close() end
  return "kernels/" .. name .. (compiled and ".spv" or ".comp")
end

-- A native kernel cannot ask a buffer for its length, so it may take one more argument.
local function variants(case)
  local body, list = require("kernels." .. case.name), {}
  local function add(label, kernel, args)
    list[#list + 1] = {name = case.name .. "_" .. label, kernel = kernel, args = args, times = {}}
  end
  if dev.backend ~= "cpu" then
    local file = dev.backend == "cuda" and "kernels/" .. case.name .. ".cu" or shader(case.name)
    local args = {unpack(case.args)}
    args[#args + 1] = case.length
    add("native", gpu.kernel{file = file, block = case.block}, args)
  end
  add("unchecked", gpu.kernel(case.signature, body, {block = case.block, unchecked = true}), case.args)
  add("checked", gpu.kernel(case.signature, body, {block = case.block}), case.args)
  return list
end

local function measure(case)
  local list, stream = variants(case), dev:stream()
  local function launch(v) stream:launch(v.kernel, case.extent, unpack(v.args)) end
  for _, v in ipairs(list) do
    case.args[1]:fill(1)
    launch(v)
    assert(case.right(), v.name .. " gives a wrong result")
  end
  for round = 1, WARM_UP + ROUNDS do
    for turn = 1, #list do
      local v = list[(round + turn) % #list + 1]
      launch(v)  -- so that the device is busy when the timing starts
      local start = stream:record()
      for _ = 1, BATCH do launch(v) end
      local seconds = gpu.elapsed(start, stream:record())
      if round > WARM_UP then table.insert(v.times, seconds / BATCH) end
    end
  end
  for _, v in ipairs(list) do
    table.sort(v.times)
    print(string.format("%s\t%.2f", v.name, v.times[(ROUNDS + 1) / 2] * 1e6))
  end
end

-- Reports whether got is close to want(i) at both ends, and at places spread between them.
local function matches(got, samples, want)
  for n = 0, samples do
    local i = math.floor((#got - 1) * n / samples)
    local close = math.abs(got:get(i) / want(i) - 1) < 1e-4  -- false for a NaN
    if not close then return false end
  end
  return true
end

gpu.scope(function()
  local x, y = dev:random("f32", LENGTH, {seed = 1}), dev:buffer("f32", LENGTH)
  measure{
    name = "axpy", signature = "f32[], const f32[], f32", block = 256, extent = LENGTH,
    args = {y, x, 0.5}, length = LENGTH,
    right = function() return matches(y, 199, function(i) return 1 + 0.5 * x:get(i) end) end,
  }

  -- Group g sums every run of 256 elements whose number is g, modulo the groups.
  local groups = math.min(2048, LENGTH / 1024)
  local totals = dev:buffer("f32", groups)
  local function total(group)
    local sum = 0
    for start = group * 256, LENGTH - 1, groups * 256 do
      for _, v in ipairs(x:read(start, 256)) do sum = sum + v end
    end
    return sum
  end
  measure{
    name = "reduction", signature = "f32[], const f32[]", block = 256, extent = {grid = groups},
    args = {totals, x}, length = LENGTH,
    right = function() return matches(totals, 7, total) end,
  }
end)

local a, b = dev:random("f32", {SIDE, SIDE}, {seed = 2}), dev:random("f32", {SIDE, SIDE}, {seed = 3})
local c, bs = dev:buffer("f32", {SIDE, SIDE}), b:read()
local function product(i)
  local column, sum = i % SIDE, 0
  for j, v in ipairs(a:read(i - column, SIDE)) do sum = sum + v * bs[(j - 1) * SIDE + column + 1] end
  return sum
end
measure{
  name = "matmul", signature = "f32[], const f32[], const f32[], i32", block = {16, 16}, extent = {SIDE, SIDE},
  args = {c, a, b, SIDE},
  right = function() return matches(c, 37, product) end,
}
