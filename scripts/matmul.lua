-- A tiled matrix product, c = a b. A group computes one tile of c, and its threads bring
-- the tiles of a and b that it needs into shared memory, one element each.
local gpu = require "gpu"
local dev = gpu.device()
local TILE = 16          -- captured: a constant inside the kernel
local M, K, N = 70, 90, 50  -- a is M x K and b is K x N

local matmul = gpu.kernel("f32[], const f32[], const f32[], i32, i32, i32", function(c, a, b, m, k, n)
  local a_tile, b_tile = shared("f32", TILE * TILE), shared("f32", TILE * TILE)
  local x, y = local_id(0), local_id(1)
  local column, row = global_id(0), global_id(1)
  local sum = 0
  for start = 0, k - 1, TILE do
    -- Past a matrix's edge, a tile is padded with zeros.
    a_tile[y * TILE + x] = row < m and start + x < k and a[row * k + start + x] or 0
    b_tile[y * TILE + x] = start + y < k and column < n and b[(start + y) * n + column] or 0
    barrier()  -- the tiles are whole
    for j = 0, TILE - 1 do
      sum = sum + a_tile[y * TILE + j] * b_tile[j * TILE + x]
    end
    barrier()  -- nobody reads them any more
  end
  if row < m and column < n then c[row * n + column] = sum end
end, {block = {TILE, TILE}})

local a, b = dev:random("f32", {M, K}, {seed = 1}), dev:random("f32", {K, N}, {seed = 2})
local c = dev:buffer("f32", {M, N})
dev:launch(matmul, {N, M}, c, a, b, M, K, N)

-- read() gives flat Lua tables, which count from 1.
local as, bs, cs = a:read(), b:read(), c:read()
local worst = 0
for row = 0, M - 1 do
  for column = 1, N do
    local want = 0
    for j = 0, K - 1 do want = want + as[row * K + j + 1] * bs[j * N + column] end
    local miss = math.abs(cs[row * N + column] - want) / want
    assert(miss < 1e-5, "a wrong element")
    worst = math.max(worst, miss)
  end
end
print(string.format("%d x %d times %d x %d: the largest relative error is %.1e", M, K, K, N, worst))
