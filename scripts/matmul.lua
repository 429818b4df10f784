-- A matrix product, c = a x b, in tiles. Each group makes BM x BN elements of c, from BK of the depth at a time.
local gpu = require "gpu"
local dev, ops = gpu.device(), gpu.ops
local TYPE, BM, BN, BK = ... or "f16", 128, dev.backend == "cuda" and 256 or 128, 64 -- CUDA has more shared memory
local matmul = gpu.kernel(("T[][], const T[][], const T[][]"):gsub("T", TYPE), function(c, a, b)
  local row, column = group_id(0) * BM, group_id(1) * BN
  local sum = tile.full("f32", BM, BN, 0)
  for k = 0, #b - 1, BK do -- past an edge, a load gives zeros and a store does nothing
    sum = tile.dot(tile.load(a, row, k, BM, BK), tile.load(b, k, column, BK, BN), sum)
  end
  tile.store(c, row, column, sum)
end)
local function multiply(on, c, a, b) on:launch(matmul, {grid = {math.ceil(c.shape[1] / BM), math.ceil(c.shape[2] / BN)}}, c, a, b) end

local c, a, b = dev:buffer(TYPE, {150, 300}), dev:random(TYPE, {150, 200}, {seed = 1}), dev:random(TYPE, {200, 300}, {seed = 2})
multiply(dev, c, a, b)
local off = ops.max(ops.abs(ops.cast(c, "f32") / ops.matmul(ops.cast(a, "f32"), ops.cast(b, "f32")) - 1)):read()[1]
assert(off < (TYPE == "bf16" and 4e-3 or 5e-4), "the kernel is off by " .. off)
print(("a product of 150 x 200 by 200 x 300 in %s is right"):format(TYPE))
return multiply
